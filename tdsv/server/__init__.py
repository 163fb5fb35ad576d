"""`Voices` over HTTP, WebSocket and telephony. Nothing here decides who is let in."""
