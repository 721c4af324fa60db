"""The built-in learners, stages and metrics. Each uses the hooks that an outside plugin uses."""
