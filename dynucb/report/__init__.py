"""One page that shows whether a ledger's policy is working."""

from dynucb.report._page import report_page
