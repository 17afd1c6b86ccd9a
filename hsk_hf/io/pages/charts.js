// The report's tables: each label's total, and its share in each group.
const SHARE_COLUMNS = 3;  // With more labels, the table shows one, and the others on request.
const IS_SEVERAL = ABOUT.task === "multi_label_classification";

function bar(parts) {
  const track = parts.map(([label, share]) => make("span", { style: `--colour: ${colour(label)}; width: ${percent(share)}` }));
  return make("td", { class: "bar" }, make("span", { class: "track" }, track));
}

// Sets one filter, or clears it if it is set, and leaves the others.
function toggle(id, name, value, content) {
  const isSet = address.get(name) === value;
  return button(id, content, () => filterBy({ [name]: isSet ? null : value }), { "aria-pressed": `${isSet}` });
}

function totalsView() {
  const rows = LABELS.map((label, at) => {
    const count = SIZES.get(label), share = count / ROWS.length;
    return [toggle(`total-${at}`, "label", label, named(label, colour)), bar([[label, share]]), numberCell(number(count)), numberCell(percent(share))];
  });
  const head = [say(IS_RATING ? "rating" : "label"), make("td", {}), numberHead(say("rowCount")), numberHead(say("share"))];
  return [table(say("totals"), head, rows), note(say("wholeFile"), IS_SEVERAL && ` ${say("aboutSeveral")}`)];
}

// `rows` are those that all filters leave, but for the label's and this column's own.
function groupsView(rows, [column, names], at) {
  const members = names.map(() => []);
  for (const row of rows) members[row.groups[at]].push(row);
  const counts = members.map(countLabels), focus = chosen("label", LABELS);
  const shares = label => members.map((own, group) => (counts[group].get(label) ?? 0) / own.length);
  const means = () => members.map(own => own.filter(row => row.labels.length)).map(own => own.reduce((sum, row) => sum + row.value, 0) / own.length);
  const shareColumn = label => [named(label, colour), shares(label), percent];
  const first = focus ?? LABELS.find(label => FEELINGS[1].test(label)) ?? LABELS[0];
  const isFew = LABELS.length <= SHARE_COLUMNS && !IS_RATING;
  const columns = isFew ? LABELS.map(shareColumn) : IS_RATING && focus === null ? [[say("mean"), means(), amount]] : [shareColumn(first)];
  const stacked = IS_SEVERAL ? [first] : IS_RATING && focus === null ? LABELS : [first, ...LABELS.filter(label => label !== first)];

  function figures(shown, group) {
    return shown.map(([, values, format]) => {
      const isHighest = values[group] > 0 && values[group] === Math.max(...values.filter(Number.isFinite));
      return numberCell(Number.isNaN(values[group]) ? "–" : isHighest ? make("b", {}, `▲ ${format(values[group])}`) : format(values[group]));
    });
  }

  const heads = shown => shown.map(([title]) => numberHead(title)), every = LABELS.map(shareColumn);
  const lines = names.map((name, group) => [
    toggle(`group-${at}-${group}`, `by${at}`, name, make("span", { class: name.length <= SHORT_NAME && "short" }, name)),
    bar(stacked.map(label => [label, (counts[group].get(label) ?? 0) / members[group].length])),
    ...figures(columns, group), numberCell(number(members[group].length)),
  ]);
  return [
    table(say("by", column), [column, make("td", {}), ...heads(columns), numberHead(say("rowCount"))], lines),
    note(say("highest")),
    !isFew && make("details", {}, make("summary", {}, say("allLabels")),
      table(`${column}: ${say("allLabels")}`, [column, ...heads(every)], names.map((name, group) => [name, ...figures(every, group)]))),
  ];
}
