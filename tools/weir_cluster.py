"""Throwaway Weir nodes that share a group.id, for the tests and the benchmarks."""

from __future__ import annotations

from collections.abc import Mapping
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
        try:
            for node in reversed(self.nodes):
                node.stop()
        finally:
            for node in self.nodes:
                node.kill()
                node.close()

    def add(self) -> WeirServer:
        self.nodes.append(WeirServer(self.settings))
        self.nodes[-1].start()
        return self.nodes[-1]

    def running(self) -> list[WeirServer]:
        return [node for node in self.nodes if node.process]

    def settle(self, nodes: list[WeirServer] | None = None) -> dict[str, list[WeirServer]]:
        """Waits until the nodes agree that they are the cluster, and standbys have caught up.

        Returns them by role. By default they are all that are running.
        """
        by_address = {address_of(node): node for node in nodes or self.running()}

        def agreed_roles() -> dict[str, str] | None:
            views = [node.api.get("/v1/cluster").checked()["nodes"] for node in by_address.values()]
            roles = [{member["address"]: member["role"] for member in view} for view in views]
            is_settled = (
                all(each == roles[0] for each in roles)
                and roles[0].keys() == by_address.keys()
                and "owner" in roles[0].values()
                and all(is_current(member) for member in views[0])
            )
            return roles[0] if is_settled else None

        roles = wait_until(agreed_roles, "the cluster to settle", timeout=60)
        assert roles
        return {
            role: [node for address, node in by_address.items() if roles[address] == role]
            for role in ("owner", "standby", "spare")
        }


def is_current(member: dict[str, Any]) -> bool:
    return member["role"] == "spare" or (member["lag_ms"] is not None and member["lag_ms"] < 2000)
