"""Chat histories as Telegram, WhatsApp and DiscordChatExporter export them."""

from plato2.dialogue.exports.history import ExportedTurn
from plato2.dialogue.exports.reader import Export, is_export, read_export

__all__ = ["Export", "ExportedTurn", "is_export", "read_export"]
