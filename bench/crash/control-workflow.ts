import { proxyActivities } from '@temporalio/workflow';

export interface ControlActivities {
  pay(account: string): Promise<unknown>;
}

// Temporal's default retry policy. The time-out is only as short as Belay's so that the control takes no longer.
const { pay } = proxyActivities<ControlActivities>({ startToCloseTimeout: '6s' });

export async function plainPayment(account: string): Promise<void> {
  await pay(account);
}
