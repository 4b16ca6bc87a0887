"""Nodes with their masses, and the stiffest joints between them that are stable at the game's step."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

STEP = 0.0005  # s
STABILITY = 0.95  # the most that the stability number can be, with every slider at its top
DAMPING_TIME = 5e-5  # s, a stiff beam's damping over its spring: a few percent of critical


def mass_for(spring: float, damping: float = 0.0) -> float:
    """The least mass, in kg, that is stable on this spring and damper."""
    return (STEP**2 * spring + 2 * STEP * damping) / 4 / STABILITY


@dataclass
class Node:
    position: np.ndarray
    mass: float
    reserved: float  # kg of it that springs, dampers, bars and tyres need to be stable


@dataclass
class Joint:
    """A stiff beam, or a slide node with its rail's two ends."""

    nodes: tuple[str, ...]
    levers: np.ndarray  # how far it stretches for a metre of each node
    directions: np.ndarray  # (3, 3), the projection on those that it holds
    spring: float = 0.0


@dataclass
class Frame:
    """Both are by the part of the car that they belong to."""

    groups: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    joints: dict[str, list[Joint]] = field(default_factory=lambda: defaultdict(list))
    nodes: dict[str, Node] = field(default_factory=dict)

    def add(self, group: str, name: str, position: ArrayLike, mass: float, reserved: float = 0.0) -> None:
        self.nodes[name] = Node(np.asarray(position, float), mass, reserved)
        self.groups[group].append(name)

    def tie(self, group: str, first: str, *others: str) -> None:
        for other in others:
            along = self.nodes[other].position - self.nodes[first].position
            self.joints[group].append(
                Joint((first, other), np.ones(2), np.outer(along, along) / (along @ along))
            )

    def slide(self, rail: str, node: str, start: str, end: str) -> None:
        along, offset = (self.nodes[name].position - self.nodes[start].position for name in (end, node))
        share = offset @ along / (along @ along)
        across = np.eye(3) - np.outer(along, along) / (along @ along)
        self.joints[rail].append(Joint((node, start, end), np.array([1, 1 - share, share]), across))

    def stiffen(self) -> None:
        """Shares each node's spare mass among its joints. By Cauchy-Schwarz, the whole is then stable."""
        spare = {name: node.mass - node.reserved for name, node in self.nodes.items()}
        joints = [joint for group in self.joints.values() for joint in group]
        for joint in joints:
            joint.spring = 1 / (joint.levers**2 @ [1 / spare[name] for name in joint.nodes])
        needs = {name: np.zeros((3, 3)) for name in self.nodes}
        for joint in joints:
            need = mass_for(joint.spring, joint.spring * DAMPING_TIME * (len(joint.nodes) == 2))
            for name, lever in zip(joint.nodes, np.abs(joint.levers), strict=True):
                needs[name] += need * lever * joint.directions
        used = {name: np.linalg.eigvalsh(need)[-1] / spare[name] for name, need in needs.items()}
        for joint in joints:
            joint.spring /= np.abs(joint.levers) @ [used[name] for name in joint.nodes]
