"""What R gives for ordinal, multinomial and matched models. Each term has its estimate and se.

Ordinal: ordinal::clm 2025.12-29, checked against MASS::polr 7.3-66; with judges, ordinal::clmm on
25 quadrature points. Multinomial: nnet::multinom 7.3-21. Matched: survival::clogit 3.8-12, exact.
"""

REFERENCES = {
    "ordinal_housing": {
        "data": ("MASS", "housing"),
        "formula": "Sat ~ Infl + Type + Cont",
        "options": {
            "family": "ordinal",
            "link": "logit",
            "levels": ["Low", "Medium", "High"],
            "weights": "Freq",
        },
        "terms": {
            "Infl[T.Medium]": (0.56639374, 0.10465278),
            "Infl[T.High]": (1.2888191, 0.12715614),
            "Type[T.Apartment]": (-0.57235, 0.11923801),
            "Type[T.Atrium]": (-0.36618637, 0.15517333),
            "Type[T.Terrace]": (-1.0910147, 0.15148602),
            "Cont[T.High]": (0.360284, 0.095535795),
            "Low|Medium": (-0.49613514, 0.12484724),
            "Medium|High": (0.69070826, 0.12547194),
        },
        "log_likelihood": -1739.5746,
        "predicted": {
            0: [0.37844935, 0.28767511, 0.33387554],
            71: [0.25841488, 0.27469156, 0.46689356],
        },
    },
    "ordinal_housing_probit": {
        "data": ("MASS", "housing"),
        "formula": "Sat ~ Infl + Type + Cont",
        "options": {
            "family": "ordinal",
            "link": "probit",
            "levels": ["Low", "Medium", "High"],
            "weights": "Freq",
        },
        "terms": {
            "Infl[T.Medium]": (0.34642276, 0.064137059),
            "Infl[T.High]": (0.78291464, 0.076426203),
            "Type[T.Apartment]": (-0.34753675, 0.072290929),
            "Type[T.Atrium]": (-0.21788753, 0.094766067),
            "Type[T.Terrace]": (-0.66417349, 0.091800039),
            "Cont[T.High]": (0.22238583, 0.058122668),
            "Low|Medium": (-0.29982792, 0.076153732),
            "Medium|High": (0.42672084, 0.076404336),
        },
        "log_likelihood": -1739.8444,
        "predicted": {
            0: [0.38215421, 0.28305445, 0.33479134],
            71: [0.26077599, 0.27332937, 0.46589464],
        },
    },
    "ordinal_wine": {
        "data": ("ordinal", "wine"),
        "formula": "rating ~ temp + contact",
        "options": {"family": "ordinal", "link": "logit", "levels": [1, 2, 3, 4, 5]},
        "terms": {
            "temp[T.warm]": (2.503102, 0.5286801),
            "contact[T.yes]": (1.5277977, 0.47662263),
            "1|2": (-1.3443834, 0.51710205),
            "2|3": (1.2508088, 0.4378802),
            "3|4": (3.4668869, 0.59776042),
            "4|5": (5.0064042, 0.73090634),
        },
        "log_likelihood": -86.491923,
        "predicted": {
            0: [0.20679013, 0.5706497, 0.19229094, 0.023618816, 0.0066504096],
            71: [0.0046082735, 0.053801284, 0.30420994, 0.36359581, 0.27378469],
        },
    },
    "ordinal_wine_judge": {
        "data": ("ordinal", "wine"),
        "formula": "rating ~ temp + contact + (1 | judge)",
        "options": {"family": "ordinal", "link": "logit", "levels": [1, 2, 3, 4, 5]},
        "terms": {
            "temp[T.warm]": (3.061891, 0.59507638),
            "contact[T.yes]": (1.8334334, 0.51217128),
            "1|2": (-1.6234875, 0.6833858),
            "2|3": (1.512796, 0.60443747),
            "3|4": (4.2270535, 0.80897833),
            "4|5": (6.0861523, 0.97193991),
        },
        "log_likelihood": -81.532461,
        "sd": 1.1347833,
    },
    "multinomial_womenlf": {
        "data": ("carData", "Womenlf"),
        "formula": "partic ~ hincome + children",
        "options": {"family": "multinomial", "levels": ["not.work", "parttime", "fulltime"]},
        "terms": {
            "parttime ~ Intercept": (-1.432307, 0.59246236),
            "parttime ~ hincome": (0.0068921481, 0.023454811),
            "parttime ~ children[T.present]": (0.021491121, 0.4690366),
            "fulltime ~ Intercept": (1.9828224, 0.48417744),
            "fulltime ~ hincome": (-0.097230667, 0.02809585),
            "fulltime ~ children[T.present]": (-2.558595, 0.36219924),
        },
        "log_likelihood": -211.44096,
        "predicted": {
            0: [0.71362602, 0.1930454, 0.093328584],
            261: [0.26666243, 0.068682209, 0.66465536],
        },
    },
    "multinomial_beps": {
        "data": ("carData", "BEPS"),
        "formula": "vote ~ age + gender + "
        "economic_cond_national + economic_cond_household + Blair "
        "+ Hague + Kennedy + Europe * political_knowledge",
        "options": {
            "family": "multinomial",
            "levels": ["Conservative", "Labour", "Liberal Democrat"],
        },
        "terms": {
            "Labour ~ Intercept": (-0.87340491, 0.69078466),
            "Labour ~ age": (-0.019798658, 0.0053640552),
            "Labour ~ gender[T.male]": (0.11261959, 0.16944071),
            "Labour ~ economic_cond_national": (0.5220158, 0.10651091),
            "Labour ~ economic_cond_household": (0.17862885, 0.096208607),
            "Labour ~ Blair": (0.8236116, 0.078645046),
            "Labour ~ Hague": (-0.86837063, 0.075432982),
            "Labour ~ Kennedy": (0.2395742, 0.079501248),
            "Labour ~ Europe": (-0.0017072085, 0.044649593),
            "Labour ~ political_knowledge": (0.65826176, 0.20370697),
            "Labour ~ Europe:political_knowledge": (-0.15893212, 0.026143658),
            "Liberal Democrat ~ Intercept": (-0.7184866, 0.73441028),
            "Liberal Democrat ~ age": (-0.01460245, 0.0056429259),
            "Liberal Democrat ~ gender[T.male]": (0.091399171, 0.17804185),
            "Liberal Democrat ~ economic_cond_national": (0.14511926, 0.11000076),
            "Liberal Democrat ~ economic_cond_household": (0.0077238419, 0.10074989),
            "Liberal Democrat ~ Blair": (0.27790389, 0.078546027),
            "Liberal Democrat ~ Hague": (-0.78081738, 0.078956234),
            "Liberal Democrat ~ Kennedy": (0.65566469, 0.086301529),
            "Liberal Democrat ~ Europe": (0.06841409, 0.049280072),
            "Liberal Democrat ~ political_knowledge": (1.1602355, 0.21907926),
            "Liberal Democrat ~ Europe:political_knowledge": (-0.18285319, 0.027644137),
        },
        "log_likelihood": -1116.5197,
        "predicted": {
            0: [0.0076918876, 0.65138841, 0.3409197],
            1524: [0.58801805, 0.1134575, 0.29852445],
        },
    },
    "clogit_infert": {
        "data": ("datasets", "infert"),
        "formula": "case ~ spontaneous + induced",
        "options": {"event": 1, "strata": "stratum"},
        "terms": {"spontaneous": (1.9858755, 0.35244354), "induced": (1.4090116, 0.36071244)},
        "log_likelihood": -64.202237,
    },
}
