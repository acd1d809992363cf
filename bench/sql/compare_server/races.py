"""The timed searches and inserts. The servers take turns, and only one works at a time."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from .client import Client, Crowd, Statement
from .contestant import AMPLE_CACHE, Contestant, Work
from .report import progress
from .results import AMPLE_TARGET, SMALL_CACHE_TARGET, WRITE_TARGET, Figure, Race, in_turns
from .tuning import tune_all

AMPLE_RACES = ("one", "many", "thirty", "default-ef")
RACES = (*AMPLE_RACES, "small-cache", "inserts")
WRITE_UP_QUERIES = 30
# Thirty queries take milliseconds, so their median needs more samples.
THIRTY_ROUNDS_FACTOR = 5
INSERTS_PER_ROUND = 100
WARM_UP_SECONDS = 0.3
# With a small cache MariaDB reads its graph's rows by key all the time, and this makes that faster.
HASH_INDEX = "--innodb-adaptive-hash-index=ON"


@dataclass
class Track:
    contestants: Sequence[Contestant]
    rounds: int
    seconds: float
    clients: int

    def take_turns(self, race: Race, work: Mapping[str, Work], rounds: int) -> Race:
        progress(race.title)
        for contestant in in_turns(self.contestants, rounds):
            race.figures[contestant.name].samples.append(contestant.time(work[contestant.name]))
        return race

    @contextmanager
    def warm_servers(self, *options: str) -> Iterator[ExitStack]:
        """Yields a stack for what must be closed before the servers stop."""
        with ExitStack() as stack:
            for contestant in self.contestants:
                stack.enter_context(contestant.running(*options))
                contestant.warm()
            os.sync()
            yield stack

    def throughput(self, race: Race, settings: Mapping[str, Figure], clients: int) -> Race:
        race.figures = {name: replace(each, samples=[]) for name, each in settings.items()}
        work = {}
        with ExitStack() as stack:
            for contestant in self.contestants:
                job = contestant.job(settings[contestant.name].ef)
                crowd = stack.enter_context(closing(Crowd(job, clients)))
                crowd.search_for(WARM_UP_SECONDS)
                work[contestant.name] = partial(crowd.search_for, self.seconds)
            return self.take_turns(race, work, self.rounds)

    def thirty(self, settings: Mapping[str, Figure]) -> Race:
        def search(client: Client) -> tuple[int, None]:
            for _ in range(WRITE_UP_QUERIES):
                client.search_next()
            return WRITE_UP_QUERIES, None

        race = Race(f"4 GB cache, time for {WRITE_UP_QUERIES} queries", "ms")
        race.figures = {name: replace(each, samples=[]) for name, each in settings.items()}
        work = {}
        with ExitStack() as stack:
            for contestant in self.contestants:
                job = contestant.job(settings[contestant.name].ef)
                client = stack.enter_context(closing(Client(job)))
                search(client)
                work[contestant.name] = partial(search, client)
            return self.take_turns(race, work, THIRTY_ROUNDS_FACTOR * self.rounds)

    def ample_cache(self, chosen: Collection[str]) -> Iterator[Race]:
        with self.warm_servers(AMPLE_CACHE):
            if {"one", "many", "thirty"} & set(chosen):
                settings, misses = tune_all(self.contestants)
                notes = [f"With 4 GB, {miss}" for miss in misses]
            if "one" in chosen:
                race = Race("4 GB cache, 1 client", "q/s", AMPLE_TARGET, notes)
                yield self.throughput(race, settings, 1)
            if "many" in chosen:
                race = Race(f"4 GB cache, {self.clients} clients", "q/s", AMPLE_TARGET, notes)
                yield self.throughput(race, settings, self.clients)
            if "thirty" in chosen:
                yield replace(self.thirty(settings), notes=notes)
            if "default-ef" in chosen:
                defaults = {
                    each.name: Figure(each.default_ef(), each.recall(each.default_ef()))
                    for each in self.contestants
                }
                yield self.throughput(Race("4 GB cache, 1 client, default ef", "q/s"), defaults, 1)

    def small_cache(self) -> Race:
        with self.warm_servers("--mhnsw-max-cache-size=16M", HASH_INDEX):
            # A larger ef costs MariaDB much time here for little recall, and would flatter hopvec.
            settings, misses = tune_all(self.contestants, lenient=True)
            notes = [f"With 16 MB, {miss}" for miss in misses]
            notes.append(f"With 16 MB, both servers also have `{HASH_INDEX}`.")
            race = Race("16 MB cache, 1 client", "q/s", SMALL_CACHE_TARGET, notes)
            return self.throughput(race, settings, 1)

    def inserts(self) -> Race:
        """Adds the queries as rows. That makes a graph better at them, so it is done to copies."""
        with ExitStack() as stack:
            copies = [stack.enter_context(each.copy()) for each in self.contestants]
            return replace(self, contestants=copies).insert_in_place()

    def insert_in_place(self) -> Race:
        workload = self.contestants[0].workload
        count = max(1, min(INSERTS_PER_ROUND, len(workload.queries) // self.rounds))

        def insert(client: Client, statement: Statement) -> tuple[int, None]:
            for n in range(client.position, client.position + count):
                statement.run(len(workload.data.base) + n, client.queries[n % len(client.queries)])
            client.position += count
            client.search(0)  # Any work that the inserts put off is on the clock.
            return count, None

        race = Race("Durable single-row inserts", "rows/s", WRITE_TARGET)
        race.notes.append(f"A round of inserts is {count} commits and one search.")
        work = {}
        with self.warm_servers(AMPLE_CACHE) as stack:
            for contestant in self.contestants:
                job = contestant.job(contestant.default_ef())
                client = stack.enter_context(closing(Client(job)))
                statement = Statement(client.connection, "INSERT INTO t VALUES (?, ?)")
                work[contestant.name] = partial(insert, client, statement)
                race.figures[contestant.name] = Figure()
            return self.take_turns(race, work, self.rounds)

    def run(self, chosen: Collection[str]) -> Iterator[Race]:
        if set(AMPLE_RACES) & set(chosen):
            yield from self.ample_cache(chosen)
        if "small-cache" in chosen:
            yield self.small_cache()
        if "inserts" in chosen:
            yield self.inserts()
