"""Whole sticker bots: one core that talks to a server, and an adapter for each platform. See docs/bots.md."""
