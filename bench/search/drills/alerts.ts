import { defineDrill, type Scenario } from 'belay-agents/chaos';
import world from '../../../examples/alerts/cases/world.ts';

const input = {
  ...{ service: 'front', scope: { copy: '{{run}}' }, since: '2024-05-15T15:00:00Z', until: '2024-05-15T15:05:00Z' },
  alerts: [{ labels: { alertname: 'HighErrorRate' } }],
};
const errors = { front: 0.3, orders: 0.3, payments: 0.3 };

const inputs: Scenario[] = [
  { name: 'roll-back', input, given: { levels: { errors }, releasedAt: '2024-05-15T14:55:00Z' }, reviews: ['approve'] },
  { name: 'more replicas', input, given: { levels: { errors, traffic: { payments: 50 } } }, reviews: ['approve'] },
];

export default defineDrill({ ...world, flow: 'diagnose', inputs });
