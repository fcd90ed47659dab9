"""What Agent R's planner publishes."""

from core.planning.outlook import Outlooks
from core.ranking.plan import DeliveryPlan
from storage.db.blobs import Blob

PLAN = Blob("delivery-plan", DeliveryPlan)  # for the ad servers
OUTLOOKS = Blob("booking-outlooks", Outlooks)  # for operators
