/** A tone's class sets `--ink`, `--wash` and `--solid` for whatever wears it. */
export const STYLESHEET = `
:root { --page: #f4f5f7; --card: #fff; --text: #171b22; --quiet: #57606e; --line: #dde1e7; --accent: #2353d4; }
.good { --ink: #14602f; --wash: #e0f4e6; --solid: #2f9e57; }
.calm { --ink: #1f47b0; --wash: #e6edfd; --solid: #5483f0; }
.warn { --ink: #6e4a00; --wash: #fdf1cf; --solid: #dda416; }
.plain { --ink: #414956; --wash: #e7eaee; --solid: #98a1af; }
.doubt { --ink: #85380a; --wash: #fde8d7; --solid: #e8762c; }
.bad { --ink: #6b2a9c; --wash: #f3e7fc; --solid: #a05ad6; }
.worst { --ink: #9c1c16; --wash: #fde4e1; --solid: #dc3d33; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1217; --card: #181c23; --text: #e9ecf1; --quiet: #a2abb9; --line: #2b313c; --accent: #86a8ff; }
  .good { --ink: #94e0ad; --wash: #163021; }
  .calm { --ink: #aec5ff; --wash: #1c2948; }
  .warn { --ink: #f5d27c; --wash: #382d10; }
  .plain { --ink: #c9d0da; --wash: #282e38; }
  .doubt { --ink: #fbc09a; --wash: #432513; }
  .bad { --ink: #dcb5fa; --wash: #322044; }
  .worst { --ink: #ffb4ad; --wash: #4a1e1b; }
}
* { box-sizing: border-box; margin: 0; }
body { background: var(--page); color: var(--text); font: 0.9375rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
main { max-width: 72rem; margin: auto; padding: 2.5rem 1.25rem 4rem; }
h1 { font-size: 1.875rem; line-height: 1.25; letter-spacing: -0.015em; }
h2 { font-size: 1.1875rem; }
h3, code, pre { font: 0.8125rem/1.5 ui-monospace, monospace; }
h3 { font-weight: 700; }
section { margin-top: 2.5rem; }
section > .note { margin-bottom: 0.75rem; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
.kind { color: var(--accent); font-size: 0.8125rem; font-weight: 700; letter-spacing: 0.06em; text-transform: uppercase; }
.note, .facts, dt, thead { color: var(--quiet); font-size: 0.875rem; }
.facts { display: flex; flex-wrap: wrap; gap: 0 1.5rem; margin-top: 0.25rem; padding: 0; list-style: none; }
.verdict { margin: 1.5rem 0 1rem; padding: 1rem 1.25rem; border-radius: 0.625rem; background: var(--wash); color: var(--ink); }
.verdict p { font-size: 1.0625rem; }
.verdict ul { margin-top: 0.375rem; padding-left: 1.25rem; }
.tiles > div, .table, .heat, details { border: 1px solid var(--line); border-radius: 0.625rem; background: var(--card); }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(10rem, 1fr)); gap: 0.75rem; }
.tiles > div { padding: 0.875rem 1rem; }
.tiles .value { font-size: 1.625rem; font-weight: 700; letter-spacing: -0.01em; }
.tiles .note { font-size: 0.8125rem; }
.bar { display: flex; gap: 2px; min-width: 8rem; height: 0.625rem; overflow: hidden; border-radius: 1rem; }
.bar span { min-width: 3px; background: var(--solid); }
.shares { margin-top: 1.25rem; }
.shares p { display: flex; flex-wrap: wrap; gap: 0.5rem; margin-top: 0.75rem; }
.badge {
  padding: 0.125rem 0.625rem; border-radius: 1rem; background: var(--wash); color: var(--ink);
  font-size: 0.8125rem; font-weight: 600; white-space: nowrap;
}
.heat > div { display: grid; grid-template-columns: 11.5rem 1fr; gap: 0.5rem 1rem; padding: 1rem; }
.heat > div + div, tbody tr { border-top: 1px solid var(--line); }
.heat ul { display: grid; grid-template-columns: repeat(auto-fill, minmax(10rem, 1fr)); gap: 0.375rem; padding: 0; }
.heat li { display: grid; padding: 0.5rem 0.625rem; border-radius: 0.375rem; background: var(--wash); color: var(--ink); font-size: 0.75rem; }
.heat li.worst, .heat li.bad { box-shadow: inset 0 0 0 1.5px var(--solid); }
.heat strong { font-size: 1.0625rem; }
.heat li > :first-child { font-weight: 600; }
.table { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 0.875rem; overflow-wrap: break-word; }
th, td { padding: 0.5rem 1rem; text-align: left; }
th { font-weight: 600; }
tbody th { white-space: nowrap; }
.number { font-variant-numeric: tabular-nums; text-align: right; white-space: nowrap; }
details + details { margin-top: 0.5rem; }
summary { padding: 0.625rem 1rem; cursor: pointer; }
summary > * { margin: 0 0.25rem; }
.inside { padding: 1rem; border-top: 1px solid var(--line); }
.inside:has(> .table:only-child) { padding: 0; }
.inside > .table:only-child { border: 0; }
.why { font-weight: 600; }
.finding { margin-top: 0.5rem; padding: 1rem; border: 1px solid var(--line); border-radius: 0.625rem; background: var(--card); }
.finding .why { margin: 0.5rem 0; }
.finding dl { display: grid; grid-template-columns: 7rem minmax(0, 1fr); gap: 0.375rem 1rem; align-items: baseline; }
.finding pre { white-space: pre-wrap; user-select: all; }
.timeline { margin-top: 1rem; padding: 0; font-size: 0.875rem; }
.timeline li { display: grid; grid-template-columns: 4.5rem minmax(0, 1fr); }
.timeline .time { padding: 0.3rem 1rem 0 0; color: var(--quiet); font-size: 0.8125rem; font-variant-numeric: tabular-nums; text-align: right; }
.timeline div { position: relative; padding: 0.25rem 0.75rem 0.375rem 1rem; border-left: 2px solid var(--line); }
.timeline div::before {
  content: ''; position: absolute; top: 0.6rem; left: -6px; width: 10px; height: 10px; border-radius: 50%;
  background: var(--solid, var(--line));
}
.timeline .worst div { border-radius: 0 0.375rem 0.375rem 0; background: var(--wash); }
.timeline p { color: var(--ink, inherit); font-weight: 600; }
.timeline pre { color: var(--quiet); white-space: pre-wrap; }
@media (max-width: 40rem) {
  .heat > div, .finding dl { grid-template-columns: 1fr; }
  .heat ul { grid-template-columns: 1fr 1fr; }
  .timeline li { grid-template-columns: 4rem minmax(0, 1fr); }
}
`;
