import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from plato2.errors import UserError


def collect(
    query: Annotated[str, Argument(help='Words in X\'s search syntax; "" for none. With --saved, a file.')],
    out: Annotated[Path, Argument(help="The folder to fill, or to go on with.")],
    country: Annotated[str | None, Option(help="Only posts placed in this country, such as CL.")] = None,
    accounts: Annotated[Path | None, Option(help="Only posts by the accounts in this list or table.")] = None,
    since: Annotated[datetime | None, Option(help="From this time on, in UTC.")] = None,
    until: Annotated[datetime | None, Option(help="Before this time, in UTC.")] = None,
    archive: Annotated[bool, Option("--archive", help="Search all time, not the last seven days.")] = False,
    limit: Annotated[int, Option(min=10, help="Posts to read in this run. X charges for each.")] = 1000,
    saved: Annotated[bool, Option("--saved", help="Read saved API responses. Needs no token.")] = False,
    find_accounts: Annotated[bool, Option("--find-accounts", help="Write accounts.csv, and no images.")] = False,
    location: Annotated[list[str] | None, Option(help="Also find profiles that name this place. Repeatable.")] = None,
) -> None:
    """Download the images of posts on X, with each post's id, date, account and text. Needs X_BEARER_TOKEN."""
    from plato2.collect import gather, searches
    from plato2.collect.ledger import open_ledger
    from plato2.collect.responses import saved_pages
    from plato2.collect.service import Api

    country = None if country is None else searches.country_code(country)
    if find_accounts and (accounts or not (country or location)):
        raise UserError("--find-accounts needs --country or --location, and takes no --accounts")
    if location and not find_accounts:
        raise UserError("--location is for --find-accounts; then give the table that it writes to --accounts")
    if since and until and since >= until:
        raise UserError("--since must be earlier than --until")

    if saved:
        if accounts or since or until or archive or (country and not find_accounts):
            raise UserError("--saved takes every post in the file; leave out the options that narrow a search")
        pages = saved_pages(Path(query))
    else:
        if find_accounts:
            queries = searches.account_queries(query, country, by_profile=bool(location))
        else:
            queries = searches.image_queries(query, country, searches.read_accounts(accounts) if accounts else [])
        api = Api(limit)

    with open_ledger(out) as ledger:
        if not saved:
            wanted = [searches.PostSearch(text, archive, since, until, tuple(location or ())) for text in queries]
            pages = gather.searched_pages(api, wanted, ledger)
        if find_accounts:
            gather.gather_accounts(pages, ledger, country, location or [])
        else:
            gather.gather_images(pages, ledger)
        totals = ledger.totals()
    print(json.dumps(totals._asdict()))
    raise typer.Exit(1 if totals.waiting and not find_accounts else 0)
