"""From a user's own log to a policy that takes its raw columns. The modules here are private."""
