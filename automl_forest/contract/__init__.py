"""What plugins see: descriptions, hooks, events, the monitor, stored state, recipes and the registry."""
