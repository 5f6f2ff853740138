"""How a bank's anchors agree with the p values, and the linking error that they leave."""

from dataclasses import replace

import numpy as np

from ogive.bank.result import Bank
from ogive.linking.agreement import ItemMeans, check_agreement
from ogive.linking.error import to_anchors
from ogive.scale import Provenance


def checked(bank: Bank, earlier: Provenance, allow_mismatch: bool) -> Bank:
    scale, rows = bank.scale, bank.residuals[bank.residuals["item"].isin(bank.anchors)]
    anchors = scale.take(range(len(bank.anchors)))
    theta = scale.pooled.quadrature(6.0, 49)[0]
    shares = dict(zip(scale.group_names, scale.node_weights(theta), strict=True))
    takers, observed = np.zeros((len(bank.anchors), len(theta))), np.zeros(len(bank.anchors))
    position = {name: k for k, name in enumerate(bank.anchors)}
    for item, group, n, p in rows[["item", "group", "n", "p"]].itertuples(index=False):
        takers[position[item]] += n * shares[group]
        observed[position[item]] += n * p
    means, used = ItemMeans.of(anchors, theta, takers, observed), {*rows.query("used")["item"]}
    doubts = check_agreement(means, "these p values", allow_mismatch, {*bank.anchors} - used)
    kept = np.array([name in used for name in bank.anchors])
    linking = to_anchors(earlier, anchors.entries, means, kept)
    scale = replace(scale, provenance=scale.provenance._replace(linking=linking))
    return replace(bank, scale=scale, findings=(*doubts, *bank.findings))
