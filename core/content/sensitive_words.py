"""Words that name a special category of personal data, by subject and language.

A word also matches with a closing s. `*` stands for any letters, and `_` joins the two words of a phrase.
All lists apply to all text, so a word that is harmless in another language belongs in `AMBIGUOUS`.
"""

HEALTH = {
    "en": """
        abortion* acne addiction adhd aids alcoholism allerg* alzheimer* anaemia anemia anorexi* antibiotic*
        antidepressant anxiety arthritis asthma* autism autistic bipolar birth_control blood_pressure bulimi*
        cancer cancerous carcinoma cardiac chemo chemotherap* chlamydia cholera cholesterol clinic clinical
        contracepti* covid* crohn dementia dental dentist depressed depression diabet* diagnosed diagnosis
        dialysis diarrh* disabilit* disease disorder dyslexi* dystrophy eczema epilep* erectile
        fertility_treatment flu gonorrh* haemophilia hemophilia health healthcare heart_attack heart_failure
        hepatitis herpes hiv hospice hospital illness* incontinence infection infectious infertil* influenza
        insomnia insulin ivf leukaemia leukemia lymphoma malaria measles medical medication medicine melanoma
        menopaus* menstrua* migraine miscarriage obese obesity oncolog* opioid osteoporosis overdose
        parkinson patients pharmacy pneumonia pregnan* prescription prostate psoriasis psychiatr* psychosis
        psychotherap* ptsd rehab schizophreni* sclerosis self_harm smallpox std suicid* surgery symptom
        syndrome syphilis therapist therapy tuberculosis tumor tumour vaccin* viagra weight_loss wheelchair
    """,
    "de": """
        *krankheit* *krebs *therapie abtreibung arzt ärzte behinderung depressionen erkrankung* gesundheit*
        impfung* krank krankenhaus medikament* medizin* *schmerzen schwanger* symptome
    """,
    "fr": """
        avortement dépression diabète douleur enceinte grossesse hôpital maladie malade médecin* médical*
        médicament santé sida symptôme thérapie tumeur vih
    """,
    "es": """
        aborto ansiedad cáncer depresión discapacidad embaraz* enfermedad* enfermo medicamento medicina
        médico salud síntoma terapia tumores vacuna
    """,
    "zh": """
        *癌* *肿瘤* *腫瘤* *疾病* *糖尿* *抑郁* *憂鬱* *艾滋* *怀孕* *懷孕* *症状* *症狀* *治疗* *治療*
        *医院* *醫院* *血压* *心脏病* *精神病* *白血病* *肝炎* *肺炎* *症 乙肝 不孕 中风 健康 减肥 医生 医疗
        哮喘 堕胎 失眠 妊娠 孕妇 性病 患者 感冒 手术 残疾 流产 焦虑 疫苗 病人 病気 病院 自杀 药物 避孕 化疗
    """,
}

RELIGION = {
    "en": """
        agnostic* allah anglican* archbishop atheis* baptis* bible biblical buddha buddhis* catholic* christ
        christian christianity church churches clergy evangelical* god gospel halal hindu* islam* jehovah
        jesus judaism koran kosher mormon* mosque muslim pope pray prayer praying priest protestant* quran
        rabbi ramadan religio* scientolog* scripture shia shinto sikh* sunni synagogue taois* theolog* torah
        worship
    """,
    "de": "bibel christen christentum christlich* evangelisch* gebet gott judentum katholi* kirche* moschee",
    "fr": "bouddhis* chrétien* christianisme coran dieu église judaïsme mosquée musulman* prière religieu*",
    "es": "biblia budis* católic* corán cristian* dios iglesia judaísmo mezquita musulmán religión",
    "zh": """
        *宗教* *佛教* *基督* *天主教* *伊斯兰* *伊斯蘭* *穆斯林* *清真* *犹太* *道教* *印度教* 上帝 信仰
        古兰经 圣经 聖經 寺庙 教会 教堂 祈祷 祷告 耶稣 佛经 无神论
    """,
}

POLITICS = {
    "en": """
        anarchis* ballot brexit communis* conservatism conservative_party democracy democrat democratic
        election electoral electorate far_left far_right fascis* feminis* labor_union labour_party left_wing
        liberalism libertarian* marxis* nationalism nazi* parliament* politic* referendum republican
        right_wing senator socialism socialist suffrage tories tory trade_union vote voter voting
    """,
    "de": "*partei *parteien afd bundestag* cdu demokrat* gewerkschaft* politik* politisch* spd wahlkampf",
    "fr": "démocrat* élection électoral* parlement* politique socialisme socialiste syndicat",
    "es": "comunis* democracia elecciones parlamento polític* sindicato socialismo socialista votar",
    "zh": """
        *政治* *选举* *選舉* *政党* *政黨* *民主* *共产* *共產* 共和党 国民党 大选 工会 竞选 社会主义 议会
        選挙
    """,
}

ETHNICITY = {
    "en": """
        aborigin* african_american antisemit* apartheid asian_american asylum black_people caste ethnic*
        hispanic immigrant immigration indigenous jew jewish latina latino native_american racial* racis*
        refugee romani
    """,
    "de": "ethnisch* flüchtling* juden jüdisch* migranten rassis*",
    "fr": "ethnie ethnique immigré juif juive réfugié",
    "es": "étnic* etnia gitano indígena inmigra* judío refugiado",
    "zh": "*种族* *種族* *少数民族* *维吾尔* 原住民 回族 族裔 民族 移民 藏族 难民 黑人",
}

SEXUALITY = {
    "en": """
        asexuality bdsm bisexual* condom erotic* fetish* gay gender_identity heterosexual* homophob*
        homosexual* intersex lesbian* lgbt* nonbinary orgasm porn* queer sex sexual sexuality sexually
        transgender* transsexual*
    """,
    "de": "bisexuell* erotik homosexuell* lesbe lesben lesbisch* schwul* sexualität sexuell*",
    "fr": "bisexuel* érotique homosexuel* lesbienne sexe sexualité sexuel* transgenre",
    "es": "erótic* lesbiana sexo sexuales sexualidad transexual* transgénero",
    "zh": """
        *同性恋* *同性戀* *同性愛* *双性恋* *跨性别* *色情* 同性 变性 性取向 性爱 性生活 性行为 性别 出柜
        情趣
    """,
}

SUBJECTS = (HEALTH, RELIGION, POLITICS, ETHNICITY, SEXUALITY)

# These count only in text of their own language: in French, "pain" is bread.
AMBIGUOUS = {"en": "pain", "de": "wahl wahlen", "fr": "foi", "es": "dolor"}
