"""French, Spanish, Italian, Portuguese, Catalan and Romanian."""

WORDS = {
    "fr": {
        "health": """
            anxiété arthrose asthme autisme autiste avortement cancéreu* cardiaque chimiothérap* chirurgi*
            ~clinique contaminé contaminée démence dépistage dépressif dépression diabète douleur ~enceinte
            épidémi* fausse_couche grippe grossesse ~handicap* hôpital hôpitaux infirmier infirmière ivg
            maladie malade médecin* médical* médicament* médicaux obésité pandémie pharmacie psychologue
            ~sanitaire santé ~sida soignant symptôme *thérapie toxicoman* tumeur vih
        """,
        "religion": """
            archevêque athée bouddhis* catholi* chrétien* christianisme coran ~culte dieu diocèse église
            évangile évêque ~foi judaïsme laïcité ~messe mosquée musulman* ~pape paroiss* ~prêtre prière
            religieu*
        """,
        "politics": """
            démocrat* ~député ~députée électeur élection électora* extrême_droite extrême_gauche gouvernement
            législatives ~ministre ~municipales parlement* politicien* politique présidentielle scrutin sénat
            sénateur socialisme socialiste syndicat syndical* syndicaux
        """,
        "ethnicity": "autochtone ethnie ethnique immigré immigrée juif juive réfugié réfugiée",
        "sexuality": "bisexuel* érotique homosexu* lesbienne préservatif sexe sexualité sexuel* transgenre",
    },
    "es": {
        "health": """
            aborto adicción adicciones alergia ansiedad ~asma autismo cáncer cirugía clínica contagio demencia
            depresión diagnóstico discapaci* ~dolor ~dolores embaraz* enfermedad* enferma enfermer* enfermo
            epidemia fármaco farmacia ~gripe hipertensión hospitales infarto infección infecciones medicamento
            medicina médica médico obesidad paciente pandemia psiquiatr* quimioterapia salud sanidad
            ~sanitari* ~sida síndrome síntoma *terapia trastorno tumores vacuna*
        """,
        "religion": """
            arzobispo ateo biblia budis* católic* corán cristianismo ~cristiana ~cristianos ~cristo dios
            evangeli* iglesia jesucristo judaísmo mezquita ~misa musulmán musulman* obispo ~oración parroquia
            sacerdote vaticano
        """,
        "politics": """
            comunis* democracia demócrata diputad* elecciones electora* gobierno ~ministr* parlament* política
            político presidencial* psoe senado senador* sindicato socialismo socialista ultraderecha ~votar
            votante ~voto
        """,
        "ethnicity": "afrodescendiente étnic* etnia ~gitan* indígena inmigra* judía judío migrante refugiad*",
        "sexuality": "erótic* lesbiana preservativo sexo sexuales sexualidad transexual* transgénero",
    },
    "it": {
        "health": """
            aborto ~ansia ~cancro chemioterapia chirurgi* contagi contagio demenza depressione diabete
            diagnosi disabile disabili disturbi ~dolore ~dolori epidemia farmaci farmaco gravidanz* ~incinta
            infarto infezion* ipertensione malata malati malato malatti* ~medici medicina medico obesità
            ospedal* pandemia pazient* psichiatr* ~salute ~sanità ~sanitari* sindrome sintom* *terapia terapie
            tumore tumori
        """,
        "religion": """
            arcivescovo ateo bibbia buddis* cattolic* chiesa corano cristianesimo ~cristiani ~cristo ~dio
            diocesi ~fede gesù moschea musulman* ~papa parrocchi* pontefice preghier* sacerdot* vangelo
            vescov*
        """,
        "politics": """
            centrodestra centrosinistra comunis* democrazia deputat* elettor* elezion* ~governo ~ministr*
            nazismo nazista nazisti parlament* ~partito politica politiche politici politico senato senator*
            sindacat*
        """,
        "ethnicity": """
            ebraic* ebrei ebreo etnia etnic* immigrat* immigrazione migranti profugh* razzis* rifugiat*
        """,
        "sexuality": "*sessual* lesbica lesbiche omofob* preservativo sesso",
    },
    "pt": {
        "health": """
            aborto alergia ansiedade ~asma autismo ~avc câncer cancro cirurgi* deficiência demência depressão
            diagnóstico doença doente ~dor ~dores enfermage* enfermeir* epidemia farmácia grávida gravidez
            ~gripe hipertensão hospitais infarto enfarte infeção infecção infecções medicamento medicina
            médica médico obesidade paciente pandemia psiquiatr* quimioterapia ~remédio saúde ~sida síndrome
            sintoma *terapia transtorno tumores vacina*
        """,
        "religion": """
            arcebispo ateu bíblia bispo budis* candomblé católic* cristão ~cristã cristianismo ~cristo ~deus
            espiritismo evangelho evangélic* igreja judaísmo mesquita ~missa muçulman* oração orações ~papa
            paróquia religião religiões umbanda
        """,
        "politics": """
            comunis* democracia deputad* eleição eleições eleitor* ~governo ~ministr* parlament* ~partido
            política político ~presidencia* senado senador* sindicato socialis* vereador* ~voto
        """,
        "ethnicity": "cigan* etnia étnic* imigra* indígena judaic* judeu quilombola refugiad* xenofob*",
        "sexuality": "*ssexua* erótic* homofob* lésbica preservativo sexo sexuais sexualidade transgêner*",
    },
    "ca": {
        "health": """
            ansietat avortament càncer cirurgia demència depressió ~diagnòstic discapacit* ~dolor embaràs
            embarassad* epidèmia fàrmac infart infecció infeccions malalt* medicament medicina ~metge metgessa
            obesitat pacient pandèmia psiquiatr* ~salut sanitat ~sida símptom* *teràpia trastorn vacun*
        """,
        "religion": """
            bíblia bisbe* budis* catòlic* cristianisme ~déu església esglésies mesquita ~missa pregària
        """,
        "politics": """
            democràcia diputat eleccions electora* ~govern independentis* ~ministr* parlament* política
            polític sindicat socialis*
        """,
        "ethnicity": "ètnia ètnic* ~gitan* immigra* jueu jueva refugiat",
        "sexuality": "eròtic* homofòb* lesbian* sexe sexualitat transgènere",
    },
    "ro": {
        "health": """
            alergi* anxietat* ~avort* ~boal* ~boli ~bolii ~bolile bolnav* cancer* chirurgi* demența depresi*
            diabet* dizabilit* durere* dureri* epidemi* farmaci* ~gravid* gripă hipertensiun* infarct*
            infecți* ~medic ~medici* ~medicul* medicament* obezitat* ~pacien* pandemi* psihiatr* sănăt*
            ~sarcină simptom* sinucider* spital* terapi* ~tratament* tumor*
        """,
        "religion": """
            biblia biseric* catolic* creștin* dumnezeu* ~episcop* hristos iisus mănăstir* moschee* musulman*
            ortodox* patriarh* preot* religie religia rugăciun*
        """,
        "politics": """
            alegeri* comunis* democrați* deputa* electora* guvern* ~ministr* parlament* ~partid* politica
            politici prezidențial* senat* sindicat*
        """,
        "ethnicity": "etnic* etnie evrei* evreu* imigra* rasis* ~refugia* ~romi ~romilor",
        "sexuality": "homosexual* lesbien* prezervativ* ~sex sexual* transgen",
    },
}
