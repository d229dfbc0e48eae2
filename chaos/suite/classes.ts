// Apart from `case.ts`, so that the command can list them without loading zod.
export const CLASSES = ['normal', 'boundary', 'abnormal', 'adversarial'] as const;
