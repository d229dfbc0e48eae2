// The reference filesystem server behind the gate. Reads pass, and a person approves each overwrite, which can be undone.
import { defineConfig, Refused } from 'belay-agents';
import { mcpServer } from 'belay-agents/mcp';
import { z } from 'zod';

const files = await mcpServer({ name: 'files', command: 'npx', args: ['--no', 'mcp-server-filesystem', 'notes'] });

const writeFile = files.action('write_file', {
  inputSchema: z.object({ path: z.string(), content: z.string() }),
  title: ({ path }) => `Write ${path}`,
  // The file as it is, or null if there is none. Rules read it, the reviewer sees it, and an undo puts it back.
  snapshot: ({ path }, context) =>
    files.read<{ content: string | null }>('read_text_file', { path }, context).catch((error: Error) => {
      if (error.message.includes('ENOENT')) return { content: null };
      throw error;
    }),
  preview: ({ input }) => ({ content: input.content }),
  undo: {
    within: '24h',
    execute({ input, before }, context) {
      if (before.content === null) throw new Refused('The file is new, and this server cannot delete files.');
      return files.write('write_file', { path: input.path, content: before.content }, context);
    },
  },
});

export default defineConfig({
  tools: [files.tool('list_directory'), files.tool('read_text_file'), files.tool('read_media_file')],
  actions: [writeFile],
  policy: './policy.yaml',
});
