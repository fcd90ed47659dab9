"""English, German, Dutch and the Scandinavian languages."""

_DANISH_AND_NORWEGIAN = {
    "health": """
        *sygdom* *sykdom* brystkræft lungekræft ~kræft ~kræftbeh* ~kræftpat* ~kræftram* *kreft ~kreften
        kreftbeh* kreftpas* ~abort ~aborten ~angst apotek* astma* behandlingstilbud blodtryk* demens*
        depresjon* graviditet* gravid gravide handicappe* funksjonshem* helbred* ~helse* hjerneslag
        hjerteinfarkt infeksjon* ~læge ~lægen ~læger* ~lege ~legen ~leger fastlege* lægemid* legemid* medisin*
        medicin* misbrug* rusmid* overvægt* overvekt* pasient* ~patient* psykiat* psykisk* selvmord* smerte*
        ~smitte* sundhed* ~syg ~syge ~syk ~syke sygehus* sykehus* sygepleje* sykepleie* symptom* vaksin*
    """,
    "religion": """
        bibel* biskop* ~bøn ~bønn folkekirke* ~gud gudstjeneste* katolsk* kirke* kristendom* ~kristen ~kristne
        menighed* menighet* moske moskeen ~præst* ~prest ~presten religiøs* trossamfun*
    """,
    "politics": """
        arbeiderparti* fagforening* folketing* høyreekstrem* højrefløj* kommunevalg* ~partiet ~partier*
        politikk* regering* regjering* socialdemokrat* sosialis* statsminister* storting* valgkamp* vælger*
        ~velgere
    """,
    "ethnicity": "asylsøg* asylsøk* etnisk* flygtning* flyktning* indvandr* innvandr* jødisk* ~jøder* rasis*",
    "sexuality": "biseksu* homofil* homoseksu* lesbisk* seksual* seksuel* sexliv* transkøn* transperson*",
}

WORDS = {
    "en": {
        "health": """
            abortion* acne addict addiction adhd ~aids alcoholism allerg* alzheimer* anaemia anemia anorexi*
            antibiotic* antidepressant anxiety arthritis asthma* autism autistic bipolar birth_control
            blood_pressure bulimi* cancer cancerous carcinoma cardiac cardiovascular chemo chemotherap*
            childbirth chlamydia cholera cholesterol clinic clinical contracepti* coronavir* covid* crohn
            dementia dental dentist depressed depression diabet* diagnosed diagnosis dialysis diarrh*
            disabilit* disease disorder ~doctor dyslexi* dystrophy ebola eczema endometrios* epidemic
            epidemiolog* epilep* erectile fertility_treatment ~flu gonorrh* gynaecolog* gynecolog* haemophilia
            headache hemophilia health healthcare heart_attack heart_failure hepatitis herpes hiv hospice
            hospital hospitalis* hospitaliz* hypertension illness* immunis* immuniz* incontinence infected
            infection infectious infertil* inflammation ~influenza insomnia insulin ivf leukaemia leukemia
            lymphoma malaria measles medicaid medical medicare medication medicine melanoma menopaus*
            menstrua* migraine miscarriage monkeypox mpox nhs obese obesity ocd omicron oncolog* opioid
            osteoporosis overdose ~pain painkiller pandemic panic_attack parkinson patients pharmacy physician
            pneumonia polio pregnan* prescription prostate psoriasis psychiatr* psychosis psychotherap* ptsd
            quarantine rehab sars schizophreni* sclerosis self_harm smallpox ~std suicid* surgeon surgery
            symptom syndrome syphilis therapist therapy thyroid tuberculosis tumor tumour vaccin* viagra
            weight_loss wheelchair
        """,
        "religion": """
            agnostic* allah anglican* archbishop atheis* baptis* bible biblical buddha buddhis* catholic*
            christ christian christianity church churches clergy diocese evangelical* ~god gospel halal
            hanukkah hijab hindu hinduis* hindutva imam islam* jehovah jesus judaism koran kosher lutheran
            methodist mormon* mosque muslim passover ~pope pray prayer praying priest protestant protestantism
            quran rabbi ramadan religio* scientolog* scripture sermon sharia shia shinto sikh* sunni synagogue
            taois* theolog* torah vatican worship
        """,
        "politics": """
            anarchis* ballot brexit communis* congressman congresswoman conservatism conservative_party
            democracy democrat democratic election electoral electorate far_left far_right fascis* feminis*
            ~gop impeach* labor_union labour_party left_wing liberalism libertarian* marxis* nationalism nazi
            nazism neonazi* parliament* politic political politically politician populis* presidential
            prime_minister referendum republican right_wing senate senator socialism socialist suffrage tories
            ~tory trade_union ~vote ~voter ~voting
        """,
        "ethnicity": """
            aborigin* african_american antisemit* apartheid asian_american asylum black_live black_people
            ~caste deportation ethnic* hispanic holocaust immigrant immigration indigenous jew jewish ~latina
            ~latino migrant native_american racial* racis* refugee ~romani xenophob*
        """,
        "sexuality": """
            asexuality bdsm bisexual* condom erotic* fetish* gay gender_identity heterosexual* homophob*
            homosexual* intersex lesbian* lgbt* nonbinary orgasm* porn* prostitut* queer ~sex sexual sexuality
            sexually transgender* transphob* transsexual*
        """,
    },
    "de": {
        "health": """
            *krankheit* *krebs krebs* *therapie* *therapeut* *erkrank* *gesundheit* *impf* *medizin* *schmerz*
            *schwanger* *arzt *arztes arzt* *ärzte *ärzten *ärztin* ärzt* *klinik* *patienten* *patientin*
            *infektion* *entzündung* *pandemie* *epidemi* *chirurg* *syndrom *medikament* *infarkt*
            abtreibung* adipositas angststörung* apotheke* arznei* arthrose behindert* behinderung* blutdruck
            bluthochdruck burnout ~corona* demenz* depressi* ~diagnose diagnosen drogensucht essstörung*
            fehlgeburt* kaiserschnitt* lockdown* wochenbett* ~grippe* hebamme* heilpraktik* homöopath* hospiz*
            infiziert* intensivstation* inzidenz* krank kranke* magersucht migräne omikron palliativ*
            pflegebedürft* pflegeheim* psychisch* quarantäne rheuma* rollstuhl* schlafstörung* schlaganf*
            selbstmord* spielsucht suchtkrank* suizid* symptom* tumor* übergewicht* unfruchtbar* wechseljahre
        """,
        "religion": """
            *gottesdienst* *kirche *kirchen kirchen* kirchlich* *bischof* *bischöf* *bistum* *religion* bibel*
            biblisch* ~christen christentum christi christlich* christus diözese* evangeli* firmung gebet
            gebete gläubige* gott gottes* jesu judentum katholi* konfession* konfirmand* moschee* muslim*
            ökumen* papst* pfarrei* pfarrer* predigt* priester* rabbiner* seelsorge* synagoge* vatikan*
        """,
        "politics": """
            *partei *parteien partei* *politik politik* *politiker* *politisch* *demokrat* *regierung
            regierungs* *minister *ministerin *parlament* *gewerkschaft* *extremis* abgeordnete* afd antifa
            bundeskanzler* bundesrat bundestag* cdu ~csu europawahl* faschis* fdp fpö ~fraktion* kanzler
            kanzlerin koalition* kommunalwahl* kommunis* landtag* linksextrem* nationalrat* nationalsozialis*
            ~npd övp präsidentschaftswahl* rechtsextrem* rechtsradikal* sozialis* spd spö volksabstimmung*
            ~wahlen ~wähler* wahlergebnis* wahlkampf* wahlkreis* wahlprogramm*
        """,
        "ethnicity": """
            *flüchtling* *rassis* abschiebung* asyl* ausländerfeind* einwander* ethnisch* geflüchtete* juden*
            jüdin* jüdisch* migranten migrantin* ~migration migrationshintergrund sinti zuwander*
        """,
        "sexuality": """
            *sexuell* *sexualität* erotik* erotisch* geschlechtsverkehr *schwul* kondom* lesbe lesben
            lesbisch* nichtbinär* sexarbeit* sexleben sexspielzeug* transfrau* transmann verhütung*
        """,
    },
    "nl": {
        "health": """
            *ziekte* *kanker* *gezondheid* *therapie* *stoornis* *ontsteking* *verslaving* aandoening* abortus
            apothe* ~arts ~artsen beroerte bloeddruk ~corona* dementie depressie* ~diagnose gehandicapt*
            geneesmiddel* hartaanval hoofdpijn huisarts* infectie* medicijn* medisch* miskraam overgewicht
            pandemie* ~patiënt patiënten pijn psychisch* symptomen verslaafd* zelfmoord* ziek zieke* zwanger*
        """,
        "religion": """
            bijbel* bisschop* christelijk* christendom christenen dominee gebed gebeden gelovig* ~god
            godsdienst* katholiek* kerk kerkdienst* kerkelijk* kerken moskee* moslim* ~paus religie*
        """,
        "politics": """
            *verkiezing* ~cda coalitie* democrati* groenlinks kamerlid kiezer ~minister parlement* ~partij
            politicus politiek* pvda pvv regering* tweede_kamer vakbond* vvd
        """,
        "ethnicity": "allochto* asiel* discriminatie etnisch* joden joods* migranten vluchteling*",
        "sexuality": "*seksu* erotiek ~homo lesbisch* lesbienne lhbt* ~seks seksleven",
    },
    "sv": {
        "health": """
            *sjukdom* *cancer* *läkare* *läkemed* *sjukvård* *terapi ~abort ~aborter ~ångest* apotek* astma*
            blodtryck* ~corona* demens* depression* ~diagnos funktionsneds* gravid gravida graviditet* ~hälsa
            ~hälsan hälso* hjärtinfarkt* infektion* medicin* missbruk* missfall ohälsa övervikt* pandemi*
            ~patient* psykisk* psykiat* självmord* sjuk sjuka sjukhus* ~smärt* ~smitt* symtom* vårdcentral*
        """,
        "religion": """
            *kyrka* bibel* biskop* ~bön församling* ~gud gudstjänst* katolsk* kristendom* ~kristen ~kristna
            kyrko* moské moskén ~påven ~präst* religiös*
        """,
        "politics": """
            *demokrat* fackförbund* fackförening* moderaterna ~partiet partiledar* politik* politisk*
            regering* riksdag* statsminister* väljar* valrörelse* vänsterparti*
        """,
        "ethnicity": "asyl* etnisk* flykting* invandr* judar* judisk* rasis* samisk*",
        "sexuality": "*sexuell* *sexualitet* erotisk* hbtq* lesbisk* sexliv* transperson*",
    },
    "da": _DANISH_AND_NORWEGIAN,
    "nb": _DANISH_AND_NORWEGIAN,
}
