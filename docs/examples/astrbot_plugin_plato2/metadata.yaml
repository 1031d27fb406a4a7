name: astrbot_plugin_plato2
desc: Sends a fitting sticker after the LLM's reply, from a plato2 server. 在大模型回复之后，从 plato2 服务器发送合适的表情包。
version: v0.1.0
author: plato2
