// Whether a candidate is worse beyond chance. The test may be looked at after every run with no loss of validity.

/** Bad outcomes of one kind, among the runs that started while the canary had this share. */
export interface Split {
  share: number;
  stable: number;
  candidate: number;
}

/** With five metrics, a candidate that is no worse is rolled back in at most 5% of canaries, however long they run. */
export const ROLLBACK_EVIDENCE = 100;

/** How many times as often a worse candidate might have the bad outcome. */
const RATIOS = [1.5, 2, 4, 10, 100];

/**
 * Runs are assigned at random, so if the candidate is no worse, each bad outcome is its own with a chance of at most its
 * share. This is the likelihood ratio against that, averaged over RATIOS. By Ville's inequality, it then ever reaches x
 * with a chance of at most 1/x.
 */
export function evidenceOfHarm(splits: readonly Split[]): number {
  const likelihoods = RATIOS.map((ratio) => {
    const logs = splits.map(
      ({ share, stable, candidate }) =>
        candidate * Math.log(ratio) - (stable + candidate) * Math.log(1 - share + share * ratio),
    );
    const total = logs.reduce((sum, log) => sum + log, 0);
    return Math.exp(Math.min(total, Math.log(Number.MAX_SAFE_INTEGER)));
  });
  return likelihoods.reduce((sum, likelihood) => sum + likelihood, 0) / RATIOS.length;
}
