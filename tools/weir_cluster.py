"""Throwaway Weir nodes that share a group.id, for the tests and the benchmarks."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from weir_server import WeirServer, wait_until


def address_of(node: WeirServer) -> str:
    return f"127.0.0.1:{node.api.port}"


class WeirCluster:
    """`with` removes its nodes afterwards."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self.settings = dict(settings)
        self.nodes: list[WeirServer] = []

    def __enter__(self) -> WeirCluster:
        return self

    def __exit__(self, *exception: object) -> None:
        with ExitStack() as cleanup:
            for node in self.nodes:
                cleanup.callback(node.close)
                cleanup.callback(node.kill)
            for node in reversed(self.nodes):
                node.stop()

    def add(self) -> WeirServer:
        self.nodes.append(WeirServer(self.settings))
        self.nodes[-1].start()
        return self.nodes[-1]

    def running(self) -> list[WeirServer]:
        return [node for node in self.nodes if node.process]

    def settle(
        self, nodes: list[WeirServer] | None = None, slot: int = 0
    ) -> dict[str, list[WeirServer]]:
        """Waits until the nodes agree that they are the cluster, no slot moves, and none lags.

        Returns them by their duty in the slot. By default they are all that are running.
        """
        by_address = {address_of(node): node for node in nodes or self.running()}

        def agreed_slots() -> list[dict[str, Any]]:
            views = [node.api.get("/v1/cluster").checked() for node in by_address.values()]
            slots: list[dict[str, Any]] = views[0]["slots"]
            is_settled = all(
                view["slots"] == slots
                and {member["address"] for member in view["nodes"]} == by_address.keys()
                and all(is_current(member) for member in view["nodes"])
                for view in views
            ) and all(each["owner"] and "moving_to" not in each for each in slots)
            return slots if is_settled else []

        chosen = wait_until(agreed_slots, "the cluster to settle", timeout=60)[slot]
        duties: dict[str, list[WeirServer]] = {"owner": [], "standby": [], "spare": []}
        for address, node in by_address.items():
            is_standby = address in chosen["standbys"]
            duty = "owner" if address == chosen["owner"] else "standby" if is_standby else "spare"
            duties[duty].append(node)
        return duties

    def slot_of(self, name: str, key: object) -> int:
        where = self.running()[0].api.get(f"/v1/cluster/locate/{name}/{key}").checked()
        return int(where["slot"])


def is_current(member: dict[str, Any]) -> bool:
    return member["lag_ms"] is not None and member["lag_ms"] < 2000
