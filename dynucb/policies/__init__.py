"""The policies. Import them from `dynucb`: the modules here are private."""
