"""A plan as JSON, CSV, GeoJSON, and a config for `kofd serve`."""

import csv
import io
import json
import math
from typing import Any

import msgspec
import tomli_w

from kofd import spreadsheet
from kofd.errors import KofdError
from kofd.planning.plans import Plan, Stage
from kofd.planning.sites import Sites
from kofd.settings import Settings

DAEMON = {"bind": "tcp://127.0.0.1:5570", "metrics": "127.0.0.1:9570", "state_dir": "state"}


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _stage(stage: Stage) -> dict[str, Any]:
    return {"k": stage.k, "expected": _finite(stage.expected), "held_out": stage.held_out}


def summary(plan: Plan, scored: Stage | None = None) -> dict[str, Any]:
    """What `kofd plan --json` prints."""
    return {
        "chosen": plan.names(plan.chosen),
        "built": plan.names(plan.built),
        "objective": plan.objective,
        "lower_bound": plan.lower_bound,
        "gap": plan.gap,
        "cost": plan.cost,
        "held_out": plan.stages[-1].held_out,
        "error_by_k": [_stage(stage) for stage in plan.stages],
        "scored": scored and _stage(scored),
        "candidates": len(plan.model.sites.names),
        "model": plan.model.assumes,
        "measure": plan.model.measure,
    }


def _position(sites: Sites, site: int) -> dict[str, float]:
    if sites.coordinates is None:
        return {}
    east, north = sites.coordinates[site].tolist()
    return {"lat": north, "lon": east} if sites.geographic else {"x": east, "y": north}


def _records(plan: Plan) -> list[dict[str, Any]]:
    """One for each site of the network: those built before, then the new ones in order."""
    sites, records = plan.model.sites, []
    for order, site in enumerate(plan.network, 1 - len(plan.built)):
        record = {"site": sites.names[site], **_position(sites, site)}
        record |= {"built": order < 1, "order": order if order > 0 else None}
        if sites.costs is not None:
            record["cost"] = _finite(sites.costs[site])
        record["expected_error"] = _finite(plan.stages[max(order, 0)].expected)
        record["remaining_std"] = _finite(plan.remaining_std[site])
        records.append(record)
    return records


def csv_text(plan: Plan) -> str:
    records, text = _records(plan), io.StringIO()
    writer = csv.DictWriter(text, records[0])
    writer.writeheader()
    writer.writerows(record | {"site": spreadsheet.escape(record["site"])} for record in records)
    return text.getvalue()


def require_globe(sites: Sites) -> None:
    if sites.coordinates is None or not sites.geographic:
        raise KofdError("GeoJSON needs sites with columns lat and lon")


def geojson_text(plan: Plan) -> str:
    require_globe(plan.model.sites)
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [record.pop("lon"), record.pop("lat")]},
            "properties": record,
        }
        for record in _records(plan)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, indent=1) + "\n"


def config_text(plan: Plan, read: int | None = None, stream: str = "field") -> str:
    """A daemon that reads `read` of the network's sites at each step, by default all of them."""
    sites = plan.model.sites
    network = {sites.names[site]: site for site in plan.network}
    if read is not None and not 1 <= read <= len(network):
        raise KofdError(f"cannot read {read} sites at each step: the plan has {len(network)}")
    settings = {"sensors": list(network), "budget": read or len(network), "task": "field"}
    try:
        msgspec.convert(settings, Settings)
    except msgspec.ValidationError as error:
        raise KofdError(f"a daemon would refuse these sites' names: {error}") from error
    if sites.coordinates is not None and sites.geographic:
        settings["sensor"] = {name: _position(sites, site) for name, site in network.items()}
    return tomli_w.dumps({"daemon": DAEMON, "streams": {stream: settings}})
