// The actions for the picked span. There is one panel, and it lies under the passage of the pick.

const RIVAL_KEYS = ["q", "w", "e"];

class Panel {
  constructor(review) {
    Object.assign(this, { review, element: html("div", { id: "panel", role: "group", "aria-label": "Actions for the picked words" }) });
  }

  // The other spans that could stand where the pick is, the likeliest first.
  rivals() {
    const { record, pick, votes } = this.review;
    return pick ? votes.candidates(record, pick).filter((span) => !sameSpan(span, pick) && votes.clash(span, pick)) : [];
  }

  state() {
    const { record, pick, decisions, votes } = this.review;
    const decision = decisions.of(record);
    const probability = this.review.data.checked ? undefined : votes.known(record, pick)?.[3];
    const list = LISTS.find((each) => decision[each].some((span) => sameSpan(span, pick)));
    return [list && `You ${list} it.`, probability !== undefined && `The model gives it ${decimal(probability)}.`].filter(Boolean).join(" ");
  }

  draw() {
    const { review } = this;
    const { record, pick, votes, types } = review;
    const [start, end, type] = pick;
    const edge = (name, key, label, span) => fill(keyButton(name, key, label, () => review.resize(...span)),
      { "aria-label": `${name.split("-").join(": ")}`, "aria-disabled": !review.fits(...span) && "true" }, []);
    const rival = (span, k) => keyButton(`rival-${k}`, RIVAL_KEYS[k], [quoted(record, span), " ", html("b", {}, named(span[2])), span[3] !== undefined && ` ${decimal(span[3])}`],
      () => review.acceptInstead(span));
    const rivals = this.rivals().slice(0, RIVAL_KEYS.length);
    const hasReason = votes.candidates(record, pick).some((span) => sameSpan(span, pick)) || votes.goldCovers(record, pick);
    refill(this.element, [
      html("p", { tabindex: 0 }, html("b", {}, quoted(record, pick), type !== null && [" ", named(type)]), " ", html("span", { class: "soft" }, this.state()), " ",
        html("span", { id: "reason", class: "soft" }, Boolean(hasReason) && votes.reason(record, pick))),
      html("div", { class: "actions" },
        fill(keyButton("accept", "a", "Accept", () => review.accept()), { disabled: !types.includes(type) && "" }, []),
        keyButton("reject", "r", "Reject", () => review.reject()),
        keyButton("mentions", "m", "All mentions", () => review.mentions.open()),
        html("span", { class: "types" }, types.slice(0, 9).map((each, k) => keyButton("type", `${k + 1}`, named(each), () => review.accept(each))),
          types.length > 9 && this.otherTypes()),
        html("span", { class: "edges" },
          html("span", { class: "soft" }, "Start"), edge("start-longer", "[", "longer", [start - 1, end]), edge("start-shorter", "]", "shorter", [start + 1, end]),
          html("span", { class: "soft" }, "End"), edge("end-shorter", ",", "shorter", [start, end - 1]), edge("end-longer", ".", "longer", [start, end + 1]))),
      rivals.length > 0 && html("div", { class: "actions options" }, html("span", { class: "soft" }, "Or accept"), rivals.map(rival)),
    ]);
  }

  // Arrow keys change a closed list's value at each press, so the keyboard's choice waits for Enter.
  otherTypes() {
    let isByKey = false;
    const give = () => list.value && this.review.accept(list.value);
    const list = html("select", {
      "aria-label": "Other types", "data-action": "other-type", pointerdown: () => (isByKey = false), change: () => isByKey || give(),
      keydown: (event) => [(isByKey = true), event.key === "Enter" && [event.preventDefault(), give()]],
    }, html("option", { value: "" }, "other type"), this.review.types.slice(9).map((type) => html("option", { value: type }, type)));
    return list;
  }
}
