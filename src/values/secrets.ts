// Recognises credentials by their form, by the name that they stand under, or as the value of one of ours.
export const REDACTED = '[redacted]';

const PASSWORD = 'password|passwd';
const NAME =
  `${PASSWORD}|(?:client|api|app)?[_-]?secret(?:[_-]?(?:access[_-]?)?key)?|(?:api|private)[_-]?key` +
  '|(?:access|refresh|auth|session|api|bearer)[_-]?token|authorization';
const SECRET_KEY = new RegExp(`^(?:x-)?(?:${NAME}|(?:set-)?cookie)$`, 'i');
/** Records use these words too: an insurer's authorization, a baker's cookie. */
const EVERYDAY_KEY = /^(?:authorization|cookie)$/i;
const EVERYDAY_LABEL = /^(?:secret|token|authorization): $/i;

// Every repetition is bounded or cannot overlap the next, so that no text makes the search slow.
const FORMS = new RegExp(
  [
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w+/=\s\\:,-]{0,8000}?-----END [A-Z ]{0,20}PRIVATE KEY-----|(?:(?:\s|\\n){0,9}[\w+/=]{16,})+)/,
    /\b(?:AKIA|ASIA)[A-Z2-7]{16}\b|\bAIza[\w-]{30,}|\b[sr]k[-_](?:live|test|proj|ant)[-_][\w*-]{12,}/,
    /\beyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]*/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);
const PREFIXED = /\b(?:(?:sk|rk|gsk|xai|whsec|glpat|gh[pousr]|github_pat|xox[abprs])[-_]|belay_)[\w*-]{12,}/g;
const IS = String.raw`\\?["']? ?[=:] ?`;
const AFTER_A_LABEL = new RegExp(
  String.raw`(\bBearer |(?:${NAME}|\btoken)${IS}\\?["']?(?:Basic )?)((?:(?<=Basic )|(?=[\w.~+/-]{0,60}\d))[\w.~+/=-]{8,})`,
  'gi',
);
/** The first group is kept. A password may hold any sign, so it ends with its quotes or at a space. */
const VALUES = [
  new RegExp(String.raw`((?:${PASSWORD})${IS}\\?["'])[^"'\\\n]{1,200}`, 'gi'),
  new RegExp(String.raw`((?:${PASSWORD})(?:=|: ?(?=\S{0,60}\d)))[^\s"'\\]{1,200}`, 'gi'),
  // In a sentence, only a digit or quotes tell a password from "my password is wrong".
  /(\bpassword (?:is|was):? (?:["'](?=[^\s"']{1,200}["'])|(?=\S{0,60}\d)(?=\S{6})))[^\s"'\\]{1,200}/gi,
  /((?<!PAGE)_TOKEN=)[\w.~+/=-]{8,}/g,
  /(\bcookie: ?)[\w.-]{1,100}=[^\n"\\]+/gi,
  /(:\/\/[^\s/:@]{0,100}:)[^\s/@]{1,200}(?=@)/g,
];
const WORD_OR_NUMBER = /^(?:[A-Z]?[a-z]{0,15}|[A-Z]{0,15}|\d{0,15}|\w{0,4})$/;

const SECRET_VARIABLE = /(KEY|TOKEN|SECRET|PASSWORD)$/i;
const SHORTEST_OWN_SECRET = 12;
const added = new Set<string>();
let own: { values: string[]; readAt: number } | undefined;

/** For a secret of ours that did not come from the environment. */
export function addSecret(value: string): void {
  if (value.length >= SHORTEST_OWN_SECRET) added.add(value);
  own = undefined;
}

/** Reading the environment is slow, and a config may add to it while it loads. */
function ownSecrets(): string[] {
  if (!own || Date.now() - own.readAt > 1000) {
    const values = Object.entries(process.env).flatMap(([name, value = '']) =>
      SECRET_VARIABLE.test(name) && value.length >= SHORTEST_OWN_SECRET ? [value] : [],
    );
    own = { values: [...values, ...added], readAt: Date.now() };
  }
  return own.values;
}

/** Such as "belay-device-2024" or "PA-20240117". Nothing random is made of words and numbers alone. */
function isReadable(text: string): boolean {
  return text.split(/[-_. ]/).every((part) => WORD_OR_NUMBER.test(part));
}

export function redactText(text: string): string {
  const withoutKeys = ownSecrets()
    .reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text)
    .replace(FORMS, REDACTED)
    .replace(PREFIXED, (key) => (isReadable(key) ? key : REDACTED));
  return VALUES.reduce((rest, pattern) => rest.replace(pattern, `$1${REDACTED}`), withoutKeys).replace(
    AFTER_A_LABEL,
    (whole, label: string, value: string) =>
      EVERYDAY_LABEL.test(label) && isReadable(value) ? whole : label + REDACTED,
  );
}

/** A copy of JSON data with its secrets replaced. */
export function redact<T>(value: T): T {
  return redactUnder('', value) as T;
}

function redactUnder(key: string, value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => redactUnder(key, item));
  if (typeof value === 'object' && value !== null) {
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, redactUnder(name, item)]));
  }
  if (typeof value !== 'string' && typeof value !== 'number') return value;
  const text = String(value);
  const isEveryday = EVERYDAY_KEY.test(key) && isReadable(text) && !/^(?:bearer|basic|token) /i.test(text);
  if (text !== '' && SECRET_KEY.test(key) && !isEveryday) return REDACTED;
  return typeof value === 'string' ? redactText(value) : value;
}
