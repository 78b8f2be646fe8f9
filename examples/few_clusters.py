"""Eleven firms, two of them far larger than the rest: how sure is the effect of capital?"""

import regress as rg

firms = rg.datasets.load("grunfeld")
fit = rg.ols("invest ~ value + capital | firm", firms).fit(cluster="firm")

print(fit.compare_cov("cluster", "CR2", "CR3"))
print(fit.with_cov("CR2", cluster="firm").summary())
print(fit.wild_bootstrap("capital = 0"))
