"""Jobs that measure how often a real model finishes work that needs two steps, or two subagents."""
