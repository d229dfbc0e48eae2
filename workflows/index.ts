export { belayRun, belaySchedule, belayUndo } from './run.ts';
