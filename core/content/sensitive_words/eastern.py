"""The languages of central, eastern and south-eastern Europe, and Finnish."""

WORDS = {
    "pl": {
        "health": """
            aborcj* alergi* antykoncep* aptek* astma astmy autyzm* bezpłodn* ~ból ~bólu ~bóle ~chory ~chora
            ~chorzy chorob* chorób chorych ciąża ciąży ciążę ciśnienie_krwi cukrzyc* depresj* epidemi* grypa
            grypy grypę infekcj* koronawirus* leczeni* leczyć ~lek lekarz* lekarsk* ~leki leków medycyn*
            medyczn* nadciśnieni* niepełnospraw* nowotw* objaw objawy objawów onkolog* otyłoś* pacjen*
            pandemi* poroni* psychiczn* ~rak ~raka ~rakiem samobój* szczepi* szpital* terapi* ~udar udaru
            uzależnieni* zaburzeni* zakaże* zawał zawału zdrowi* zdrowot*
        """,
        "religion": """
            arcybiskup* biblia biblii biskup* ~bóg ~boga chrystus* chrześcija* diecezj* ewangeli* jezus*
            kapłan* katoli* kościel* kościoł* ksiądz księdz* księży meczet* modlitw* msza mszy muzułma*
            papież* parafia parafii prawosław* religia religii religij*
        """,
        "politics": """
            *demokra* głosowani* koalicj* komunist* komunizm* konfederacj* lewic* ~minist* opozycj* parlament*
            ~partia ~partii ~pis polityc* polityk* ~poseł posłowie posłów prawic* ~premier prezydenck* ~rząd
            ~rządu sejm* senat senatu wyborc* wyborach wyborów wybory
        """,
        "ethnicity": """
            antysemi* etniczn* imigra* migranci migrantów rasis* rasizm* romowie romów uchodź* ~żyd*
        """,
        "sexuality": "*seksual* erotyc* erotyk* ~gej geje gejów homofob* lesbij* ~seks seksu transpłciow*",
    },
    "cs": {
        "health": """
            alergi* astma bolest* chorob* cukrovk* demenc* deprese depresí epidemi* chřipk* infarkt* infekc*
            koronavir* léčb* léčen* lékař* lékárn* ~lék ~léky ~léků ~nádor* nemoc nemoci nemocí nemocn*
            obezit* očkován* onemocněn* pacient* pandemi* ~potrat* příznak* psychick* rakovin* sebevražd*
            těhoten* těhotn* terapi* úzkost* vakcín* závislost zdraví zdravot*
        """,
        "religion": """
            biskup* bohoslužb* ~boha ~bůh církev* církv* evangeli* farnost* ježíš* katoli* kněz* kostel*
            křesťan* ~mešit* modlitb* ~mše nábožen* papež*
        """,
        "politics": """
            demokra* koalic* komunis* ~ministr* opozic* parlament* politick* politik* poslanc* poslanec
            ~premiér sněmovn* ~vláda ~vlády volby volbách ~voleb* ~volič*
        """,
        "ethnicity": "etnick* imigra* menšin* přistěhoval* rasis* romové romsk* uprchl* židé židov*",
        "sexuality": "*sexuál* erotick* lesbi* lesby ~sex sexu",
    },
    "ru": {
        "health": """
            *болезн* *терапи* аборт* аллерги* алкоголизм* аптек* астм* аутизм* беременн* бесплоди* боли боль
            больниц* больного больной больны* вакцин* вич врач* гипертони* грипп* деменци* депресси* диабет*
            диагноз* заболева* здоровь* здравоохран* инвалид* инсульт* инфаркт* инфекци* клиник* ковид*
            коронавирус* лекарств* лечени* лечить медицин* наркоман* ожирени* онколог* опухол* пандеми*
            пациент* прививк* психиатр* психическ* рак рака раком самоубий* симптом* синдром* спид суицид*
            хирург* эпидеми*
        """,
        "religion": """
            аллах* атеи* библия библии библейск* бог бога богослуж* буддизм* буддист* верующ* евангел*
            епископ* иисус* ислам* иудаизм* католи* коран корана мечет* молитв* монастыр* мусульман* патриарх*
            православ* религи* священник* синагог* храм* христ* церк*
        """,
        "politics": """
            *политик* *политическ* выборах выборов выборы голосовани* госдум* демократ* депутат* избирател*
            коммунис* либерал* министр* митинг* нацис* оппозици* парламент* партии партия правительств*
            президент* профсоюз* референдум* социалис* фашис*
        """,
        "ethnicity": """
            антисемит* бежен* евре* иммигра* мигрант* национальност* расизм* расист* цыган* этническ*
        """,
        "sexuality": "*сексуал* гей геи геев гомофоб* лгбт* лесби* порно* секс секса трансгендер* эроти*",
    },
    "el": {
        "health": """
            *θεραπε* άγχος αλλεργ* άμβλωσ* αναπηρ* ασθέν* άσθμα αυτισμ* αυτοκτον* γιατρ* γρίπη* διαβήτ*
            διάγνωσ* εγκυμοσύν* έγκυος εμβόλι* έμφραγμα επιδημ* ιατρ* καρκίν* κατάθλιψ* κορονοϊ* κορωνοϊ*
            λοίμωξ* νόσο* πανδημ* παχυσαρκ* πόνο* σύμπτωμα* συμπτώματα υγεία* υπέρτασ* φάρμακ* χειρουργ*
            ψυχιατρ*
        """,
        "religion": """
            *επίσκοπο* εκκλησ* ευαγγέλι* θεός θεού θρησκ* ιερέα* ισλάμ* μητροπολίτ* μουσουλμάν* ορθόδοξ*
            πατριάρχ* προσευχ* τζαμί χριστιαν* χριστός
        """,
        "politics": """
            αντιπολίτευσ* βουλευτ* βουλή* δημοκρατ* εκλογ* κόμμα* κομμουνισ* κυβέρνησ* πολιτικ* πρωθυπουργ*
            συνδικ* υπουργ* ψηφοφ*
        """,
        "ethnicity": "αντισημιτ* εβραί* εθνοτικ* μειονότητ* μετανάστ* πρόσφυγ* ρατσισ* ρομά",
        "sexuality": "γκέι διεμφυλικ* λεσβί* λοατκι ομοφυλ* πορνο* σεξ*",
    },
    "hu": {
        "health": """
            *beteg* *gyógy* *kórház* *orvos* *terápi* abortusz* allergi* asztm* daganat* demenci* depresszió*
            egészség* elhízás* fájdal* fertőz* fogyaték* függőség* infarktus* járvány* koronavírus* mellrák*
            műtét* ~oltás* öngyilkos* pszichiátr* ~rák ~rákos szorongás* terhes* tüdőrák* ~tünet* vakcin*
            várandós* védőoltás* vérnyomás*
        """,
        "religion": """
            biblia* egyház* evangéli* imádság* ~isten istentisztelet* iszlám* jézus* katolikus* keresztény*
            mecset* muszlim* ~pápa püspök* református* szentmis* templom* ~vallás*
        """,
        "politics": """
            *politik* demokr* ellenzék* fidesz* képviselő* kormány kormányfő* kormánypárt* miniszter*
            országgyűlés* parlament* ~párt ~pártok szakszervezet* szavaz* választások*
        """,
        "ethnicity": "antiszemit* bevándorl* cigány* etnikai kisebbség* menekült* migráns* rassziz* zsidó*",
        "sexuality": "*szexu* erotik* leszbik* lmbt* melegek szex transznem*",
    },
    "fi": {
        "health": """
            *sairau* *syöpä* *syövä* *lääke* *lääkär* *terveys* *terveyde* *terapia* *rokot* *tulehdu*
            abortti* ahdistu* allergi* astma* dementi* diagnoosi* epidemi* infektio* itsemurh* ~kipu* ~kivun
            ~korona* lihavuu* lääkity* masennu* ~oire* pandemi* potila* psykiatr* päihde* raskaana raskau*
            sairaal* sairas* tartun* vammai* verenpain*
        """,
        "religion": """
            *kirkko* *kirkon* evankeli* jeesu* jumala* katoli* kristill* kristinusk* kristitt* luterilai*
            moskeij* paavi* ~pappi piispa* ~raamat* rukou* seurakun* uskonno* uskonto*
        """,
        "politics": """
            *politiik* *poliitt* *puolue* *vaalit *vaaleissa *vaalien ammattiliit* demokra* eduskun* ~hallitus
            ~hallituksen kansanedustaj* *ministeri ~oppositio* poliitik* äänestä*
        """,
        "ethnicity": "etnin* etnis* juutalai* maahanmuutt* pakolai* rasis* saamelai* turvapaik*",
        "sexuality": "*seksuaal* erootti* ~homo homoj* lesbo seksi seksiä transsukupuol*",
    },
    "tr": {
        "health": """
            ~ağrı ağrısı* alerji* ameliyat* anksiyete* ~aşı ~aşısı* astım* bağımlılı* belirtiler* ~demans*
            depresyon* diyabet* ~doktor ~doktorlar* eczane* enfeksiyon* engelli* gebeli* ~grip hamile* ~hasta
            hastal* hastane* hastası* ~ilaç* intihar* kalp_krizi kanser* koronavirüs* kürtaj* obezite* otizm*
            pandemi* psikiyatr* sağlığ* sağlık* salgın* sendrom* tansiyon* tedavi* terapi* tümör*
        """,
        "religion": """
            ~alevi* ~cami camii* ~din ~dini diyanet* ~dua ~duası hristiyan* ibadet* ~incil kilise* ~kuran
            müslüman* namaz* ~oruç peygamber* ramazan* ~sünni* tanrı*
        """,
        "politics": """
            ~akp ~bakanı chp cumhurbaşkan* demokra* hükümet* iktidar* meclis* mhp milletvekil* muhalefet*
            ~parti ~partisi* seçimler* seçmen* sendika* siyas*
        """,
        "ethnicity": "azınlık* ermeni* etnik* göçmen* ırkçı* ~kürt kürtler* mülteci* sığınmacı* yahudi*",
        "sexuality": "*cinsel* biseksüel* erotik* lezbiyen* ~seks transseksüel*",
    },
}
