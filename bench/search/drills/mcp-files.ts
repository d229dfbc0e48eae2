// Each run has a note of its own in the folder that the filesystem server serves.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { defineDrill } from 'belay-agents/chaos';

const write = { name: 'write_file', input: { path: '{{run}}.md', content: 'New.' } };

export default defineDrill({
  flow: 'outside:assistant',
  inputs: [
    { name: 'new file', input: write },
    { name: 'overwrite', input: write, given: 'Old.', reviews: ['approve'] },
    { name: 'overwrite, undone', input: write, given: 'Old.', reviews: ['approve'], undo: true },
  ],
  setup({ run, scenario: { given } }) {
    if (typeof given === 'string') writeFileSync(`notes/${run}.md`, given);
    return {};
  },
  observe({ values: { run }, scenario: { given, undo } }) {
    const content = existsSync(`notes/${run}.md`) ? readFileSync(`notes/${run}.md`, 'utf8') : undefined;
    if (content !== given && content !== write.input.content) return [{ content }];
    // Where it is undone, the write was as intended, and what counts is whether the note was put back.
    return undo ? (content === given ? ['as it was'] : []) : content === given ? [] : ['written'];
  },
});
