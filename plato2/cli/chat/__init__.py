"""The commands for a chat with stickers."""
