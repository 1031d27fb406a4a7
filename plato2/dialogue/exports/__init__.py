"""Chat histories as Telegram, WhatsApp and DiscordChatExporter export them."""

from plato2.dialogue.exports.history import ExportedTurn, learnt_under_dated_keys
from plato2.dialogue.exports.reader import Export, is_export, read_export

__all__ = ["Export", "ExportedTurn", "is_export", "learnt_under_dated_keys", "read_export"]
