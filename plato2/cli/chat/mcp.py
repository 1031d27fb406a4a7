from plato2.cli.chat import _chat as options


def mcp(
    library: options.Source,
    ranker: options.Ranker = None,
    responder: options.Responder = None,
    emotion: options.Emotion = None,
    recognizer: options.Recognizer = None,
    send_rate: options.SendRate = None,
    shortlist: options.Shortlist = None,
) -> None:
    """Offer an assistant tools to search, suggest and get memes, over standard input and output."""
    from plato2.serve.mcp import create_server

    create_server(options.Parts(library, ranker, responder, emotion, recognizer, send_rate, shortlist).load).run()
