"""Rows as the bytes of an Arrow file, which unlike netCDF has a type for every kind of label."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa

from bayeslogit.core.rows import Array

# Arrow cannot read back categories that are intervals or periods, as from `pd.cut`: it applies the
# extension type to the codes. With this key renamed it reads the plain values, which we then type.
_EXTENSION, _HIDDEN = b"ARROW:extension:name", b"ARROW:extension:kind"


def pack(frame: pd.DataFrame) -> Array:
    """The frame and its row labels as bytes."""
    table = pa.Table.from_pandas(frame.set_axis(_index([_storable(x) for x in _levels(frame)])))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def unpack(content: Array) -> pd.DataFrame:
    """The inverse of `pack`."""
    table = pa.ipc.open_file(content.tobytes().replace(_EXTENSION, _HIDDEN)).read_all()
    typed = {}
    for level, name in enumerate(table.schema.pandas_metadata["index_columns"]):
        if not isinstance(name, str):  # a range, which takes no column
            continue
        field = table.field(name)
        if pa.types.is_dictionary(field.type) or _HIDDEN in (field.metadata or {}):
            typed[level] = _labels(field, table[name].combine_chunks())
            table = table.set_column(table.schema.get_field_index(name), name, [range(len(table))])
    frame = table.to_pandas()
    levels = [typed.get(i, labels).rename(labels.name) for i, labels in enumerate(_levels(frame))]
    return frame.set_axis(_index(levels))


def _labels(field: pa.Field, array: pa.Array) -> pd.Index:
    if pa.types.is_dictionary(array.type):
        codes, categories = array.indices.fill_null(-1), _labels(field, array.dictionary)
        return pd.Index(pd.Categorical.from_codes(codes, categories, array.type.ordered))
    metadata = field.metadata or {}
    if metadata.get(_HIDDEN) not in (b"pandas.interval", b"pandas.period"):
        return pd.Index(array.to_pandas())
    details = json.loads(metadata[b"ARROW:extension:metadata"])
    if "freq" in details:
        ordinals = array.fill_null(pd.NaT.value).to_numpy()
        return pd.PeriodIndex.from_ordinals(ordinals, freq=details["freq"])
    left, right = (ends.to_pandas() for ends in array.flatten())
    return pd.IntervalIndex.from_arrays(left, right, details["closed"])


def _storable(labels: pd.Index) -> pd.Index:
    """Labels of mixed or unusual types become text."""
    name = labels.name if labels.name is None else str(labels.name)
    values = getattr(labels, "categories", labels)
    if isinstance(labels, pd.CategoricalIndex):  # its categories may name rows that were not fitted
        timed = values.inferred_type in ("datetime64", "period")  # whose type Arrow may drop
        labels = labels.astype(values.dtype) if timed else labels.remove_unused_categories()
    mixed = values.dtype == object and values.inferred_type not in ("string", "date", "boolean")
    if mixed or (isinstance(values, pd.IntervalIndex) and getattr(values.left, "tz", None)):
        labels = pd.Index([str(label) for label in labels])
    return labels.rename(name)


def _levels(frame: pd.DataFrame) -> list[pd.Index]:
    return [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]


def _index(levels: list[pd.Index]) -> pd.Index:
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
