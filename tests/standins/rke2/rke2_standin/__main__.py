import os
import signal
import sys

from . import agent
from .client import RequestError, parse_token
from .config import Config
from .host import FatalError, log, record


def start(role: str, config: Config) -> None:
    proxy = {name: value for name, value in os.environ.items() if "proxy" in name.lower()}
    record("start", role=role, config=config.flags, proxy=proxy)
    if config.is_switched("crash"):
        raise FatalError("the stand-in was told to crash")
    if role == "server":
        from . import server  # Its cryptography is slow to load, and agents need none.

        server.run(config)
    elif not (config.server and config.secret("token")):
        raise FatalError("--server and --token are required")
    else:
        agent.run(config, config.server, parse_token(config.secret("token")))
        signal.pause()


def main() -> None:
    match sys.argv[1:]:
        case ["server" | "agent" as role]:
            start(role, Config())
        case ["delete-node", name]:
            from . import server

            server.change_cluster(Config(), {f"member/{name}": None, f"password/{name}": None})
        case ["token", "create", token]:
            from . import server

            server.change_cluster(Config(), {"bootstrap-token": token})
        case ["token", "rotate", "--new-token", token]:
            from . import server

            server.rotate_token(Config(), token)
        case _:
            sys.exit("the stand-in does not know this command")


try:
    main()
except (FatalError, RequestError) as error:
    log("fatal", str(error))
    record("fatal", message=str(error))
    sys.exit(1)
