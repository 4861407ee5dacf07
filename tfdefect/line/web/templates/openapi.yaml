openapi: 3.1.0
info:
  title: tfdefect serve
  description: >-
    Let a part through only on the status 200 with the verdict "pass" and its own part_id. If the service has a token,
    send it as "Authorization: Bearer TOKEN"; without it the status is 401. A page of another origin gets 403.
security: [{}, {token: []}]
paths:
  /inspect:
    post:
      operationId: inspect
      summary: Judge one image. The verdict is on record before it is answered.
      parameters:
        - {name: part_id, in: query, description: Your name for the part. It comes back., schema: {type: string, maxLength: 200}}
      requestBody:
        required: true
        description: The bytes of a PNG, JPEG, BMP, TIFF or WebP file, up to --max-mb (64 MB unless set).
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "200":
          description: A Record. Its verdict is "error" if the image could not be inspected.
          content: &record {application/json: {schema: {$ref: "#/components/schemas/Record"}}}
        "400": {description: The part id is too long., content: *record}
        "413": {description: The body is too large., content: *record}
        "415": {description: The body is a form., content: *record}
        "503": {description: "Overloaded, past the deadline, or unable to record.", content: *record}
  /health:
    get:
      operationId: health
      summary: Whether the service can give verdicts, and what is wrong.
      responses:
        "200":
          description: A Health.
          content: &health {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        "503": {description: Verdicts cannot be recorded., content: *health}
  /metrics:
    get:
      operationId: metrics
      summary: Counts and times for Prometheus.
      responses:
        "200": {description: Prometheus text., content: {text/plain: {schema: {type: string}}}}
  /overview:
    get:
      operationId: overview
      summary: What the operator's page shows.
      responses:
        "200": {description: "A Health with latest, rejects, verdicts, pareto, drift and to_review."}
  /queue:
    get:
      operationId: queue
      summary: The next part to review.
      parameters:
        - {name: skip, in: query, description: How many to pass over., schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: "next (a Record or null), waiting (a count) and classes."}
  /records/{id}/picture:
    get:
      operationId: picture
      summary: A part's image with its overlay.
      parameters:
        - &id {name: id, in: path, required: true, description: The record's id., schema: {type: integer}}
        - {name: side, in: query, description: The longest side; 1600 unless given., schema: {type: integer, minimum: 16, maximum: 4096}}
        - {name: plain, in: query, description: "If given, there is no overlay.", schema: {type: string}}
      responses:
        "200": {description: A JPEG., content: {image/jpeg: {schema: {type: string, format: binary}}}}
        "404": {description: Its image is not kept.}
  /records/{id}/review:
    put:
      operationId: review
      summary: Store an operator's decision. The verdict stays as it was given.
      parameters: [*id]
      requestBody:
        required: true
        description: A Review.
        content: {application/json: {schema: {$ref: "#/components/schemas/Review"}}}
      responses:
        "200": {description: The Record., content: *record}
        "400": {description: The decision or the class's name cannot be used.}
        "404": {description: There is no such inspected part.}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  schemas:
    Record:
      type: object
      required: [verdict, reasons, part_id, id, time, inspector, defects]
      properties:
        verdict: {type: string, enum: [pass, fail, review, error]}
        reasons: {type: array, items: {type: string}, description: Why it is not a pass.}
        part_id: {type: [string, "null"], description: "As sent, or a watched file's name without its suffix."}
        id: {type: [integer, "null"], description: The record's number; null if it could not be stored.}
        time: {type: string, format: date-time, description: When it was recorded.}
        image: {type: string, description: "A watched file's path, or else the part id."}
        image_sha256: {type: [string, "null"], description: The hash of the file's bytes.}
        inspector: {type: string, description: "A hash of the weights, thresholds and rules."}
        score: {type: [number, "null"], description: How likely the part is to be defective.}
        width: {type: [integer, "null"], description: In pixels.}
        height: {type: [integer, "null"], description: In pixels.}
        defects: {type: array, items: {$ref: "#/components/schemas/Defect"}, description: "What was found, up to 200."}
        defects_left_out: {type: integer, description: "How many more there were, if any."}
        kept: {type: [string, "null"], description: The image's copy within the folder of records.}
        review: {oneOf: [{$ref: "#/components/schemas/Review"}, {type: "null"}], description: An operator's decision.}
    Defect:
      type: object
      required: [label, score, effect]
      properties:
        label: {type: string, description: "Its class, or unknown."}
        score: {type: number, description: From 0 to 1.}
        effect: {type: string, enum: [fail, review, tolerated]}
        box: {type: array, items: {type: number}, description: "Left, top, right and bottom, in pixels."}
        mask: {type: object, description: COCO RLE.}
        length_px: {type: number, description: Also width_px and area_px.}
        length_mm: {type: number, description: "Also width_mm and area_mm2, if the rules give a scale."}
    Review:
      type: object
      required: [decision]
      properties:
        decision: {enum: [good, bad, null], description: "good, bad, or null to take a decision back."}
        label: {type: [string, "null"], description: A bad part's class. It may be a new one.}
    Health:
      type: object
      properties:
        status: {type: string, enum: [ok, warning, error]}
        problems: {type: object, additionalProperties: {type: string}, description: "A text for each of records, model, watch, mqtt and drift that has a problem."}
        time: {type: string, format: date-time, description: Now.}
        model: {type: string, description: Where the model is read from.}
        inspector: {type: string, description: The hash of the inspector in force.}
        last_id: {type: integer, description: The newest record's number.}
        files_waiting: {type: integer, description: Dropped files that await a verdict.}
        version: {type: string, description: tfdefect's.}
