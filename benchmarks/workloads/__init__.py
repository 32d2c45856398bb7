"""One module a topic. Each function marked `@workload` adds rows to the table."""
