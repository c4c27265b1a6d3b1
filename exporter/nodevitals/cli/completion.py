"""`nodevitals completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and flags in a shell.

    \b
    Examples:
      source <(nodevitals completion bash)
      nodevitals completion zsh >"${fpath[1]}/_nodevitals"
      nodevitals completion fish >~/.config/fish/completions/nodevitals.fish
    """
    click.echo(_SHELLS[shell](context.find_root().command, {}, "nodevitals", "_NODEVITALS_COMPLETE").source())
