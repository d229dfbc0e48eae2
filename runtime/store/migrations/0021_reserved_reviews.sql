-- If set, only these of its role's holders may read and decide it, besides those who may read every review.
ALTER TABLE belay.reviews ADD reserved_for text[];
