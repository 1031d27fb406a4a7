import typer


def doctor() -> None:
    """Print versions and the device, and say what is wrong. The exit status is 1 if anything is."""
    from plato2.system.doctor import examine

    healthy = True
    for finding in examine():
        print(f"{'FAULT' if finding.fault else 'ok':<6}{finding.subject:<10}{finding.text}", flush=True)
        healthy &= not finding.fault
    raise typer.Exit(0 if healthy else 1)
