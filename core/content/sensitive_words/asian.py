"""Asian languages. Japanese is read as katakana words and pairs of kanji, so its list is made of those."""

WORDS = {
    "zh": {
        "health": """
            *癌* *肿瘤* *腫瘤* *疾病* *糖尿* *抑郁* *憂鬱* *艾滋* *怀孕* *懷孕* *症状* *症狀* *治疗* *治療*
            *医院* *醫院* *血压* *心脏病* *精神病* *白血病* *肝炎* *肺炎* *症 乙肝 不孕 中风 健康 减肥 医生
            医疗 哮喘 堕胎 失眠 妊娠 孕妇 性病 患者 感冒 手术 残疾 流产 焦虑 疫苗 病人 自杀 药物 避孕 化疗
            *新冠* *冠状病毒* *疫情* *传染病* 确诊 流感 醫生 醫療 手術 藥物
        """,
        "religion": """
            *宗教* *佛教* *基督* *天主教* *伊斯兰* *伊斯蘭* *穆斯林* *清真* *犹太* *道教* *印度教* 上帝 信仰
            古兰经 圣经 聖經 寺庙 教会 教堂 祈祷 祷告 耶稣 佛经 无神论
        """,
        "politics": """
            *政治* *选举* *選舉* *政党* *政黨* *民主* *共产* *共產* 共和党 国民党 大选 工会 竞选 社会主义 议会
        """,
        "ethnicity": "*种族* *種族* *少数民族* *维吾尔* 原住民 回族 族裔 民族 移民 藏族 难民 黑人",
        "sexuality": """
            *同性恋* *同性戀* *同性愛* *双性恋* *跨性别* *色情* 同性 变性 性取向 性爱 性生活 性行为 性别 出柜
            情趣
        """,
    },
    "ja": {
        "health": """
            *癌* *症* *鬱* 病気 病院 医療 医師 治療 患者 診断 診療 手術 入院 感染 糖尿 血圧 腫瘍 疾患 妊娠
            不妊 中絶 流産 避妊 自殺 健康 喘息 頭痛 腰痛 肺炎 梗塞 介護 服薬 アレルギ* インフルエンザ エイズ
            ガン クリニック *コロナ* *ワクチン* アルツハイマ*
        """,
        "religion": """
            宗教 仏教 神道 信仰 教会 聖書 礼拝 信者 牧師 神父 イスラム* カトリック キリスト* ムスリム モスク
        """,
        "politics": "政治 選挙 政党 国会 議員 首相 内閣 与党 野党 自民 民主 共産 政権 右翼 左翼 労組",
        "ethnicity": "人種 民族 移民 難民 在日 部落 黒人 アイヌ ユダヤ*",
        "sexuality": """
            同性 性的 性交 性愛 性欲 ゲイ セックス トランスジェンダ* バイセクシャル ポルノ レズビアン
        """,
    },
    "id": {
        "health": """
            aborsi alergi ~asma autisme bunuh_diri demam demensia depresi disabilitas dokter gejala hamil
            hipertensi infeksi kanker kecemasan kehamilan keguguran kesehatan klinik ~medis nyeri ~obat
            obesitas pandemi pasien pengobatan penyakit* psikiat* rumah_sakit ~sakit terapi vaksin* wabah
        """,
        "religion": """
            ~agama alkitab alquran ~doa gereja ibadah katolik keagamaan ~kristen masjid ~nabi pendeta
            pesantren ~puasa ~salat shalat sholat tuhan ulama yesus
        """,
        "politics": """
            capres demokrasi ~dpr koalisi komunis* menteri oposisi parlemen partai pemilu pilkada pilpres
            politik*
        """,
        "ethnicity": "etnis imigran pengungsi pribumi rasis* ~suku tionghoa yahudi",
        "sexuality": "*seksual* kondom lesbi ~seks waria",
    },
    "ar": {
        "health": """
            *سرطان* *مستشف* *أمراض* *مرض* *علاج* *سكري* *اكتئاب* *إجهاض* *لقاح* *كورونا* *طبيب* *أطباء*
            *أدوية* *دواء* *جراح* *انتحار* *إعاقة* *إيدز* *وباء* *عدوى* صحة الصحة الصحية الطبية أعراض الأعراض
            الحمل ورم أورام
        """,
        "religion": """
            *إسلام* *مسلم* *مسيحي* *مسجد* *مساجد* *كنيس* *قرآن* *صلاة* *رمضان* *إنجيل* *شيعة* *إلحاد* *فتوى*
            الدين الديني الدينية النبي الحج الصيام دعاء
        """,
        "politics": """
            *سياسي* *انتخاب* *برلمان* *ديمقراطي* *حكومة* *معارضة* *أحزاب* *وزير* *نقابة* حزب الحزب السياسة
        """,
        "ethnicity": "*عنصرية* *لاجئ* *مهاجر* *يهود* *أكراد* *أمازيغ* *أقليات* *عرقي*",
        "sexuality": "*مثلية* *مثليي* *إباحي* جنس الجنس جنسي الجنسي",
    },
    "hi": {
        "health": """
            अवसाद अस्पताल* इलाज उपचार एड्स एलर्जी कैंसर कोरोना* कोविड गर्भ* चिकित्स* टीका* डायबिटीज* डिप्रेशन
            डॉक्टर* दर्द दवा* बीमार* बुखार मधुमेह मरीज* महामारी रोग रोगी रोगों लक्षण* विकलांग* वैक्सीन संक्रमण
            सर्जरी सेहत स्वास्थ्य आत्महत्या
        """,
        "religion": """
            इस्लाम* ईसाई कुरान चर्च धर्म* धार्मिक नमाज* पूजा प्रार्थना बौद्ध भगवान मंदिर* मस्जिद* मुसलमान*
            मुस्लिम सिख हिंदू
        """,
        "politics": """
            कांग्रेस चुनाव* बीजेपी भाजपा मतदा* *मंत्री राजनीति* लोकतंत्र लोकसभा विधानसभा विधायक* विपक्ष* संसद
            सांसद*
        """,
        "ethnicity": "अल्पसंख्यक* आदिवासी* जाति जातिवाद जातीय दलित* नस्ल* शरणार्थ*",
        "sexuality": "किन्नर ट्रांसजेंडर पोर्न यौन समलैंगिक* सेक्स",
    },
}
