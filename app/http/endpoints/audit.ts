import { readerOf } from '../../../policies/access.ts';
import { screenAll } from '../../../runtime/runs/screening.ts';
import { auditRecords, pageOf } from '../../../runtime/runs/views.ts';
import { listDecided } from '../../../runtime/store/reviews/queue.ts';
import { AUDIT_COLUMNS, auditLine } from '../../../src/api/audit-csv.ts';
import type { AuditRecord, Page } from '../../../src/api/resources.ts';
import { csvLine } from '../../../src/values/csv.ts';
import { answers } from '../answers.ts';
import { endpoint } from '../endpoint.ts';
import { queries } from '../requests.ts';

export const auditEndpoint = endpoint({
  name: 'listDecisions',
  route: 'GET /decisions',
  needs: ['reader'],
  summary: 'List who decided what, on which input. As CSV, it holds every page.',
  query: queries.decisions,
  answer: answers.auditPage,
  media: 'text/csv',
  async handle({ runtime, caller, query, context }) {
    const { since, until, limit } = query;
    const isInPeriod = ({ at }: AuditRecord): boolean =>
      !(since && new Date(at) < since) && !(until && new Date(at) >= until);
    async function read(after: string | undefined): Promise<Page<AuditRecord>> {
      const rows = await listDecided(runtime.db, readerOf(caller), { since, until, after, limit: limit + 1 });
      const { items, next } = pageOf(rows, limit, auditRecords);
      return { items: await screenAll(runtime, caller, items.flat().filter(isInPeriod), ({ runId }) => runId), next };
    }
    let page = await read(query.after);
    if (query.format === 'json') return page;

    context.header('content-type', 'text/csv; charset=utf-8');
    context.header('content-disposition', 'attachment; filename="decisions.csv"');
    const body = new ReadableStream<string>({
      start: (controller) => controller.enqueue(csvLine(AUDIT_COLUMNS)),
      // A failure breaks the connection off, so that half an export cannot pass for a whole one.
      async pull(controller) {
        controller.enqueue(page.items.map(auditLine).join(''));
        if (page.next) page = await read(page.next);
        else controller.close();
      },
    });
    return context.body(body.pipeThrough(new TextEncoderStream()));
  },
});
