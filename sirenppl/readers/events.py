"""Posterior samples, in any layout that is known by its content."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import h5py
from rich.console import Console
from rich.progress import track

from sirenppl.data.calls import checked_call, list_names
from sirenppl.data.events import Events, joined
from sirenppl.data.priors import PriorChoice, chosen_prior
from sirenppl.readers import plain
from sirenppl.readers.aliases import Given, known_names
from sirenppl.readers.analyses import Analysis, find_analysis, group_analyses, read_json
from sirenppl.readers.files import PathLike, blamed_on, event_name, find_files
from sirenppl.readers.gwosc import with_catalogue
from sirenppl.readers.peer_layouts import refuse_peer_file
from sirenppl.readers.releases import choose_files
from sirenppl.readers.samples import Choices, by_event, event_of, require_own_prior
from sirenppl.readers.tables import read_table, table_format

type Label = str | Sequence[str] | None


@checked_call
def read_events(
    paths: PathLike | Iterable[PathLike],
    label: Label | Mapping[str, Label] = None,
    prior: PriorChoice | Mapping[str, PriorChoice] | None = None,
    *,
    catalogue: PathLike | None = None,
    columns: Given | None = None,
    quiet: bool = False,
) -> Events:
    """Read posterior samples from a file, a folder, a glob or a list of those.

    The files are PESummary's, GWTC-1's, bilby's or LALInference's, tables, or in the plain layout.
    Where the LVK's releases hold an event more than once, its latest analysis is taken. The
    result's `summary()` says what was taken, with which prior, and what was left out.

    Parameters
    ----------
    paths
        A folder includes its subfolders.
    label
        The analysis to take from files that hold several, or a list in order of preference, or a
        dict of those by event name. By default, the mixed or overall one.
    prior
        The distance prior of files that leave it in doubt: "euclidean", "uniform", "log_uniform",
        "comoving_volume", "source_frame" or a function of distance. The last two names are in
        Planck15_LAL, or as in "source_frame:Planck15". A dict by event name also overrules what
        files declare.
    catalogue
        GWOSC's table of events, as CSV or JSON. It gives each event's SNR and false-alarm rate.
    columns
        The label of each role that the usual names do not settle, with its unit if need be, as in
        `{"luminosity_distance": "D (Gpc)", "log_weight": "lw"}`. None gives a role no column.
    quiet
        Show no progress bar.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "GW150914.csv").write_text("m1,m2,D\\n36,29,0.4\\n35,30,0.5")
    ...     in_gpc = {"luminosity_distance": "D (Gpc)"}
    ...     events = read_events(folder, prior="euclidean", columns=in_gpc)
    >>> events["GW150914"]["prior"]
    array([160000., 250000.])
    """
    for choice in prior.values() if isinstance(prior, Mapping) else [prior]:
        if choice is not None:
            chosen_prior(choice)
    choices = Choices(label, prior, columns or {})
    table = None if catalogue is None else Path(catalogue).expanduser()
    files, left_out = choose_files(_files(paths, table))
    events = read_files([(path, choices) for path in files], quiet)
    events.left_out |= left_out
    _require_choices_used(events, choices)
    return events if table is None else with_catalogue(events, table)


def read_files(files: list[tuple[Path, Choices]], quiet: bool) -> Events:
    console = Console(stderr=True)
    is_hidden = quiet or len(files) < 2 or not (console.is_terminal or console.is_jupyter)
    parts = []
    read_from: dict[str, Path] = {}
    for path, choices in track(files, "Reading events", console=console, disable=is_hidden):
        with blamed_on(path):
            for part in _read_file(path, choices):
                for name in part:
                    if name in read_from:
                        raise ValueError(
                            f"the event {name!r} was already read from {read_from[name]}."
                        )
                    read_from[name] = path
                parts.append(part)
    return joined(parts)


def _files(paths: PathLike | Iterable[PathLike], catalogue: Path | None) -> list[Path]:
    files = []
    for path in find_files(paths):
        inside = [file for file in sorted(path.rglob("*")) if file.is_file()]
        visible = [file for file in inside if "/." not in f"/{file.relative_to(path).as_posix()}"]
        files += visible if path.is_dir() else [path]
    return [file for file in files if catalogue is None or not file.samefile(catalogue)]


def _require_choices_used(events: Events, choices: Choices) -> None:
    for option in (choices.label, choices.prior):
        if isinstance(option, Mapping) and (unknown := [k for k in option if k not in events]):
            raise ValueError(f"No event is named {unknown}. Present: {list(events)}.")
    asked = {name: [label.lower() for label in choices.labels_of(name)] for name in events}
    unmet = [k for k in events if asked[k] and events.sources[k].label.lower() not in asked[k]]
    if unmet and (isinstance(choices.label, Mapping) or len(unmet) == len(events)):
        raise ValueError(
            f"label= cannot apply to {list_names(unmet)}, whose files hold one analysis each."
        )


def _read_file(path: Path, choices: Choices) -> Iterator[Events]:
    name = event_name(path)
    known = known_names(choices.columns)
    if table_format(path) == "HDF5":
        with plain.open_hdf5(path) as file:
            if plain.is_ours(file):
                yield _stored(file, choices)
                return
            refuse_peer_file(file)
            analysis = find_analysis(file, choices.labels_of(name), known)
            analyses = {name: analysis} if analysis else group_analyses(file, known)
            for name, analysis in analyses.items():
                event = event_of(name, analysis, path, choices)
                yield Events(
                    event, threshold=plain.stored_threshold(file), **plain.records(file, event)
                )
            if analyses:
                return
    elif (content := read_json(path)) is not None:
        if (analysis := find_analysis(content, choices.labels_of(name), known)) is None:
            raise ValueError(
                f"this JSON holds no posterior samples. Present: {list(content)[:30]}."
            )
        yield event_of(name, analysis, path, choices)
        return
    table = read_table(path, known_names(choices.columns, numbers_only=True))
    for own_name, rows in by_event(table, name, choices.columns):
        yield event_of(own_name, Analysis("table", "", rows, list(rows)), path, choices)


def _stored(file: h5py.File, choices: Choices) -> Events:
    if choices.columns:
        raise ValueError("it was written by write_events, so columns= cannot apply.")
    events = plain.stored_events(file)
    for name, table in events.items():
        require_own_prior(table, choices.prior_of(name))
    return events
