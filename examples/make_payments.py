"""Writes the tutorials' made-up payments: payments.csv, and new.csv, which has no labels."""

import numpy as np
import pandas as pd

ROWS, NEW_ROWS = 6_000, 500
random = np.random.default_rng(0)


def payments(rows, amount, km_from_home, earlier_today, web_share, fraud):
    """`amount` and `km_from_home` are medians, and `earlier_today` is a mean."""
    account_days = pd.array(random.integers(1, 3_000, rows), dtype="Int64")
    account_days[random.random(rows) < 0.05] = pd.NA
    return pd.DataFrame(
        {
            "amount": random.lognormal(np.log(amount), 0.9, rows).round(2),
            "km_from_home": random.lognormal(np.log(km_from_home), 1.2, rows).round(),
            "earlier_today": random.poisson(earlier_today, rows),
            "channel": np.where(random.random(rows) < web_share, "web", "shop"),
            "account_days": account_days,
            "fraud": fraud,
        }
    )


honest = payments(6_175, amount=40, km_from_home=10, earlier_today=1, web_share=0.4, fraud="no")
card_tests = payments(165, amount=6, km_from_home=10, earlier_today=4, web_share=0.95, fraud="yes")
stolen = payments(160, amount=250, km_from_home=120, earlier_today=1.5, web_share=0.2, fraud="yes")
table = pd.concat([honest, card_tests, stolen]).sample(frac=1, random_state=0)

table.head(ROWS).to_csv("payments.csv", index=False)
table.tail(NEW_ROWS).drop(columns="fraud").to_csv("new.csv", index=False)
print(f"Wrote payments.csv ({ROWS:,} rows) and new.csv ({NEW_ROWS} rows).")
