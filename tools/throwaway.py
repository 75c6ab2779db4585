"""What the throwaway servers share."""

from abc import ABC, abstractmethod
from typing import TypeVar

Server = TypeVar("Server", bound="Throwaway")


class Throwaway(ABC):
    """`with` starts it, and closes it afterwards, also if the start fails."""

    def __enter__(self: Server) -> Server:
        try:
            self.start()
        except BaseException:
            self.abandon()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def start(self) -> None:
        """Starts, and waits until it serves."""

    @abstractmethod
    def close(self) -> None:
        """Stops, and removes its files."""

    def abandon(self) -> None:
        """Cleans up after a start that failed."""
        self.close()
