// What the server sends, for the type check of the scripts under static/. The Python that makes each is named.

type Box = number[]; // x0, y0, x1, y1 in stored pixels
type Point = { x: number; y: number };
type Camera = { centre: Point; zoom: number };
type Mode = "own" | "blind" | "consensus" | "detector";
type Thresholds = Record<string, number>; // by kind of image

/** reading_routes.study */
interface Study {
  id: string;
  title: string;
  blind: boolean;
  sources: { id: string; label: string }[];
  notice: string;
  nothing_marked: string;
}

/** cases.describe_case. The page adds when it was `opened`. */
interface CaseRecord {
  id: string;
  title: string;
  date: string | null;
  withheld: boolean;
  locked: number;
  images: ImageRecord[];
  pairs: number[][];
  pair_labels: string[];
  earlier: EarlierExam | null;
  opened: number;
}

interface EarlierExam {
  date: string;
  withheld: boolean;
  images: ImageRecord[];
}

interface ImageRecord {
  id: string;
  name: string;
  label: string;
  side: string | null;
  view: string | null;
  refusal: string | null;
  not_counted: string | null;
  twin?: string | null;
}

/** pictures.load_picture */
interface PictureFacts {
  sha256: string;
  width: number;
  height: number;
  spacing_mm: number[];
  spacing_source: string;
  warnings: string[];
  hanging: { transpose: boolean; flip_x: boolean; flip_y: boolean; wall_right: boolean };
  breast: Box;
  offset: number;
  step: number;
  codes: number;
  curve_widths: number;
  vois: { name: string; centre: number; width: number; curve: number[] }[];
}

/** marks.Maker */
interface Mark {
  id: string;
  kind: "point" | "box";
  box: Box;
  score: number;
  type: string | null;
  model: string;
  diameter_mm?: number | null;
  members?: Mark[];
  measurements?: {
    count: number;
    extent_mm: number;
    mean_diameter_mm: number;
    density_per_cm2: number;
    morphology: string | null;
    distribution: string | null;
  } | null;
}

/** marks.describe_marks */
interface Marks {
  status: "pending" | "analysed" | "refused" | "failed";
  reason?: string | null;
  warnings?: string[];
  sha256?: string | null;
  kind?: string;
  stops?: { threshold: number; is_default: boolean; rates: string }[];
  clusters?: Mark[];
  calcifications?: Mark[];
  arterial?: Mark[];
  artery_length_mm?: number | null;
}

/** lesions.describe_study */
interface StudySummary {
  status?: string;
  gaps?: string[];
  lesions?: Lesion[];
  refusal?: string;
}

/** The page adds each sighting's `sheet`. */
interface Lesion {
  number: number;
  sentence: string;
  diagram: string;
  malignancy: { score: number; meaning: string } | null;
  extent_mm: number | null;
  morphology: string | null;
  distribution: string | null;
  change: string | null;
  sightings: Sighting[];
}

interface Sighting {
  image: string;
  sheet?: import("./static/sheet.js").Sheet;
  cluster: Mark;
  marked: boolean;
  earlier: {
    image: string | null;
    box: Box | null;
    affine: number[][] | null;
    is_estimate: boolean;
    calcifications: number | null;
    extent_mm: number | null;
  } | null;
}

/** annotations.items.Item */
interface Item {
  kind: "point" | "box" | "verdict" | "ruling";
  x?: number;
  y?: number;
  box?: Box;
  rejected?: boolean;
  origin?: { model: string; score: number } | null;
  part_of?: string | null;
  marking?: string;
  birads?: string | null;
  pathology?: string | null;
}

interface Change {
  id: string;
  before: Item | null;
  after: Item | null;
}

interface Question {
  state: "agreed" | "disputed" | "accepted" | "rejected" | "settled";
  settled_by: string | null;
  reopened: boolean;
  unconfirmed: boolean;
}

interface Finding extends Question {
  id: string;
  mark: Item;
  readers: Record<string, string | null>;
  dispute: "mark" | "pathology" | null;
  members: string[];
}

interface Label extends Question {
  name: "marking" | "birads" | "pathology";
  ruling: string | null;
}

/** annotating_routes._describe_read */
interface ReadRecord {
  sha256: string;
  revision: string;
  items: Record<string, Item>;
  findings: Finding[];
  labels: Label[];
  declaration: Item;
  caveat: string;
  opinions: Record<string, Item>;
  tally: Record<string, number>;
  disputes: string;
  exported: boolean;
  locked: boolean;
  withdrawn: boolean;
  calcifications: number;
  clusters: number;
  warnings: string[];
}

/** worklist.Worklist.page */
interface WorklistPage {
  cases: number;
  done: number;
  disputed: number;
  matching: number;
  offset: number;
  has_earlier_exams: boolean;
  activity: string;
  rows: WorklistRow[];
}

interface WorklistRow {
  id: string;
  title: string;
  date: string | null;
  withheld: boolean;
  views: string[];
  not_counted: number;
  waiting: boolean;
  clusters: number | null;
  lesions: number | null;
  changes: Record<string, number>;
  score: number | null;
  problems: string[];
  warnings: string[];
  read: string;
  disputes: string;
}

/** The page's own: see shapes.js. */
interface Shape {
  sheet: import("./static/sheet.js").Sheet;
  id: string;
  kind: string;
  box: Box;
  colour?: string;
  dashed?: boolean;
  small?: boolean;
  label?: string;
  mark?: Mark;
  source?: string;
  ring?: number;
  member?: boolean;
  members?: Shape[];
  origin?: Item["origin"];
  annotation?: Item;
  item?: Item;
  finding?: Finding;
  status?: string;
}
