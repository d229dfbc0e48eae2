// Between files that share a process. Vitest itself restores their spies.
import { afterAll, vi } from 'vitest';

afterAll(() => void vi.unstubAllEnvs());
