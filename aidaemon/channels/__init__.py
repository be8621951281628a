"""The places where people talk to the daemon. A channel only parses, renders and sends."""
