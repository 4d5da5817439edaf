"""Records the server's tools for `mcp_greeting`."""

from harvest_assets.deliver.mcp import build_server, record
from harvest_assets.deliver.mcp_greeting import RECORDING
from harvest_assets.store.home import Home

if __name__ == "__main__":
    RECORDING.write_text(record(build_server(Home.from_env(), ".")), "utf-8")
