import { Eye, GitCompare, Inbox, type LucideIcon, Route, Undo2, Zap } from 'lucide-preact';
import type { FunctionComponent } from 'preact';
import type { Permission } from '../../../src/api/resources.ts';
import { DrillPage } from '../drills/drill-page.tsx';
import { DrillsPage } from '../drills/drills-page.tsx';
import { QueuePage } from '../queue/queue-page.tsx';
import { ReleasesPage } from '../releases/releases-page.tsx';
import { RunPage } from '../runs/run-page.tsx';
import { RunsPage } from '../runs/runs-page.tsx';
import { UndoPage } from '../undo/undo-page.tsx';
import { WatchingPage } from '../watching/watching-page.tsx';

export interface Section {
  name: string;
  icon: LucideIcon;
  /** Without it, the section has no tab. */
  needs?: Permission;
  /** It is about the whole deployment, so a person who is bound to a tenant has no tab for it. */
  spansTenants?: true;
  /** It has a tab only while watch mode is on. */
  needsWatching?: true;
  /** By path. The tab leads to the first, and a page gets the `:id` of its path. */
  pages: Record<string, FunctionComponent<{ id: string }>>;
}

/** A new section needs only a line here: it gets its tab and its key, and the server answers every path alike. */
export const SECTIONS: Section[] = [
  { name: 'Queue', icon: Inbox, pages: { '/': QueuePage, '/reviews/:id': QueuePage } },
  { name: 'Runs', icon: Route, pages: { '/runs': RunsPage, '/runs/:id': RunPage } },
  { name: 'Undo', icon: Undo2, pages: { '/undo': UndoPage } },
  { name: 'Releases', icon: GitCompare, needs: 'read', spansTenants: true, pages: { '/releases': ReleasesPage } },
  {
    name: 'Drills',
    icon: Zap,
    needs: 'read',
    spansTenants: true,
    pages: { '/drills': DrillsPage, '/drills/:id': DrillPage },
  },
  { name: 'Watching', icon: Eye, needsWatching: true, pages: { '/watching': WatchingPage } },
];
