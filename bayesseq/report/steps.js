// Undo and redo. A step may change many records, and keeps each one's decision before it and after it.

class Steps {
  constructor(decisions) {
    Object.assign(this, { decisions, done: [], undone: [] });
  }

  // `work` is given the function that sets a record's decision, and `about` describes the step. It gives the records that changed.
  take(about, work) {
    const changes = new Map();
    work((record, decision) => {
      const before = this.decisions.of(record);
      if (sameDecision(decision, before)) return;
      this.decisions.write(record, decision);
      changes.set(record, [changes.get(record)?.[0] ?? before, this.decisions.of(record)]);
    });
    if (changes.size) {
      this.done.push({ ...about, changes });
      this.undone = [];
    }
    return [...changes.keys()];
  }

  // Takes back the last step, or with `again` does the last undone one. A record that another tab has changed since is `skipped`.
  reverse(again) {
    const step = (again ? this.undone : this.done).pop();
    if (!step) return null;
    const own = [...step.changes].filter(([record, states]) => sameDecision(states[again ? 0 : 1], this.decisions.of(record)));
    for (const [record, states] of own) this.decisions.restore(record, states[again ? 1 : 0]);
    if (own.length) (again ? this.done : this.undone).push({ ...step, changes: new Map(own) });
    return { ...step, records: own.map(([record]) => record), skipped: step.changes.size - own.length };
  }
}
