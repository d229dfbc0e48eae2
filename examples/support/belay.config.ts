import { defineConfig } from 'belay-agents';
import { emailCustomer } from './actions.ts';
import { lateReply, support } from './flows.ts';
import { history } from './history.ts';
import { chooseModel } from './model.ts';

console.error(chooseModel(process.env).notice);

export default defineConfig({
  flows: [support, lateReply],
  actions: [emailCustomer, history.remember],
  policy: './policy.yaml',
});
