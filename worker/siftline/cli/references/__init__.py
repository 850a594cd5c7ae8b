"""`siftline references add|remove|list|undo|erase`"""

import typer

from siftline.cli.references import editing, erase, listing, undo

app = typer.Typer(help="Edit the references that running workers follow.", no_args_is_help=True)
app.command("add")(editing.add)
app.command("remove")(editing.remove)
app.command("list")(listing.command)
app.command("undo")(undo.command)
app.command("erase")(erase.command)
