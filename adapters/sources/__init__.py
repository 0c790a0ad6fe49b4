"""Where bytes come from: files, pipes, sockets and Prometheus."""
