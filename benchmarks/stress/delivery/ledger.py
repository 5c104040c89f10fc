"""The delivery promise, as a check on what the nodes have logged."""

from collections import Counter, defaultdict

from benchmarks.stress.tally import require


class Ledger:
    def __init__(self, template):
        self.template = template
        self.arrived = {sink: Counter() for sink in template.sinks}
        # By sink, the beginnings of the routes that it need not get.
        self.handled = defaultdict(set)
        self.in_gap = defaultdict(set)

    def enter(self, events, cursors, killed):
        """Takes one run's log, and where the cursors stood after it."""
        for event in events:
            node, routes = event["node"], event["routes"]
            if event["event"] == "done" and node in self.arrived:
                self.arrived[node].update(routes)
            elif event["event"] == "got":
                self._require_partners(node, routes)
            elif event["event"] == "handled":
                self._divert(event["failed"], routes)
            elif event["event"] == "writing" and cursors[event["source"]] == event["value"]:
                self._allow_for_gap(node, routes, events, killed)

    def _require_partners(self, node, routes):
        """At a join of one source's branches, each item has come by both wires."""
        inputs = self.template.nodes[node].inputs
        if len(inputs) > 1 and inputs != list(self.template.sources):
            senders = defaultdict(set)
            for item, *_, sender, _end in (route.split("/") for route in routes):
                senders[item].add(sender.partition(".")[0])
            paired = all(len(each) > 1 for each in senders.values())
            require(paired, "what came of one message is joined together", node, routes)

    def _divert(self, failed, routes):
        for sink in self.template.below(failed):
            for route in routes:
                self.handled[sink].update((route + failed + "/", route + failed + "."))
                if sink == failed:
                    self.handled[sink].add(route)
        # A join drops the partners of a message that went to an `on_fail`.
        for join in self.template.below(failed) - {failed}:
            if len(self.template.nodes[join].inputs) > 1:
                for sink in self.template.below(join):
                    self.handled[sink].update(route.partition("/")[0] + "/" for route in routes)

    def _allow_for_gap(self, writer, outputs, events, killed):
        """The one gap: the last write to land was made by a node that never returned.

        A kill can come between `return` and the runner's having the output, so after one only a
        later node's log, or a generator's going on, shows that the output was handed over.
        """
        if self.template.nodes[writer].role["writes"] == "after":
            return
        below = self.template.below(writer)
        if killed and below != {writer}:
            proof = [e for e in events if e["node"] in below - {writer}]
            proof += [e for e in events if e["node"] == writer and e["event"] == "sent"]
        else:
            proof = [e for e in events if e["node"] == writer and e["event"] == "sending"]
        seen = [route for event in proof for route in event["routes"]]
        for output in outputs:
            if not any(route.startswith(output) for route in seen):
                for sink in below - {writer}:
                    self.in_gap[sink].add(output)
                if self.template.nodes[writer].role["writes"] == "field":
                    self.in_gap[writer].add(output[: output.rindex(writer)])

    def require_all(self, items):
        """Returns how many arrivals fell into the gap."""
        gaps = 0
        for sink, arrived in self.arrived.items():
            absent = [
                route
                for route in self.template.arriving(sink, items)
                if not arrived[route] and not route.startswith(tuple(self.handled[sink]))
            ]
            lost = [route for route in absent if not route.startswith(tuple(self.in_gap[sink]))]
            require(not lost, "every message arrives", sink, lost)
            gaps += len(absent)
        return gaps

    def snapshot(self):
        return {sink: arrived.copy() for sink, arrived in self.arrived.items()}

    def require_once(self, items, since):
        for sink, arrived in self.arrived.items():
            new, due = arrived - since[sink], Counter(self.template.arriving(sink, items))
            require(
                new == due, "with no fault each message arrives once", sink, new - due, due - new
            )
